#!/usr/bin/env bash
# Trains speaker-adapted triphones.
# Usage: steps/train_sat.sh [options] <data-dir> <lang-dir> <ali-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_sat "$@"
