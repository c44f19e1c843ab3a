#!/usr/bin/env bash
# Trains triphones on LDA+MLLT features.
# Usage: steps/train_lda_mllt.sh [options] <data-dir> <lang-dir> <ali-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_lda_mllt "$@"
