#!/usr/bin/env bash
# Trains one visual GMM for each state of an audio model.
# Usage: steps/train_visual.sh [options] <data-dir> <lang-dir> <ali-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_visual "$@"
