#!/usr/bin/env bash
# Cuts a folder's recordings without transcripts at their pauses.
# Usage: steps/cut_recordings.sh [options] <corpus-dir> <local-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step cut_recordings "$@"
