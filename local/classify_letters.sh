#!/usr/bin/env bash
# Trains one modality's classifiers, and scores letters with them.
# Usage: local/classify_letters.sh [options] <letters-dir> <features-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step classify_letters "$@"
