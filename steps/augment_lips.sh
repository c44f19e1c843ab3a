#!/usr/bin/env bash
# Makes jittered copies of a data directory's lips.
# Usage: steps/augment_lips.sh [options] <data-dir> <copies-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step augment_lips "$@"
