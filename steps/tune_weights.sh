#!/usr/bin/env bash
# Chooses the audio's weight in each condition, and the beam.
# Usage: steps/tune_weights.sh [options] <graph-dir> <data-dir> <model-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step tune_weights "$@"
