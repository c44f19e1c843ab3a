#!/usr/bin/env bash
# Learns blind weights for sound and lips.
# Usage: steps/train_weights.sh [options] <lang-dir> <graph-dir> <data-dir> <model-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_weights "$@"
