#!/usr/bin/env bash
# Finds the offset between sound and picture in each training recording.
# Usage: steps/sync_lips.sh [options] <data-dir> <lang-dir> <ali-dir> <sync-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step sync_lips "$@"
