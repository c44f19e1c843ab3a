#!/usr/bin/env bash
# Lists everything that is wrong with a data directory, its recordings included.
# Usage: utils/validate_data_dir.sh [--fix] <data-dir>
exec "$(dirname "$(readlink -f "$0")")/avfuse.sh" validate "$@"
