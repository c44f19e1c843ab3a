#!/usr/bin/env bash
# Lists a folder of clips with transcripts, or ready data directories.
# Usage: local/folder_data_prep.sh [options] <corpus-dir> <local-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step prepare_data --corpus folder "$@"
