#!/usr/bin/env bash
# Lists GRID, whose words are in its files' names.
# Usage: local/grid_data_prep.sh [options] <corpus-dir> <local-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step prepare_data --corpus grid "$@"
