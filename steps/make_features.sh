#!/usr/bin/env bash
# Makes a data directory with the features that an imported model takes.
# Usage: steps/make_features.sh [options] <model-dir> <data-dir> <out-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step make_features "$@"
