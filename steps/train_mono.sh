#!/usr/bin/env bash
# Trains monophones from a flat start.
# Usage: steps/train_mono.sh [options] <data-dir> <lang-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_mono "$@"
