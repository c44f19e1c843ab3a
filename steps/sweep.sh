#!/usr/bin/env bash
# Measures a tuned system's errors at each fixed audio weight.
# Usage: steps/sweep.sh [options] <lang-dir> <data-dir> <model-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step sweep "$@"
