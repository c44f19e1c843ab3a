#!/usr/bin/env bash
# Scores words and phones at a system's tuned scales.
# Usage: steps/score.sh [options] <data-dir> <graph-dir> <decode-dir> <score-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step score "$@"
