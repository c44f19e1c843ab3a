#!/usr/bin/env bash
# Estimates each speaker's fMLLR transform for a SAT model.
# Usage: steps/adapt_speakers.sh [options] <graph-dir> <data-dir> <model-dir> <transform-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step adapt_speakers "$@"
