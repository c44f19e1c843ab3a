#!/usr/bin/env bash
# Lists AVLetters as released.
# Usage: local/avletters_data_prep.sh [options] <corpus-dir> <local-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step prepare_data --corpus avletters "$@"
