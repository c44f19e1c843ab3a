#!/usr/bin/env bash
# Makes the letters' visual features, with faulty and jittered copies.
# Usage: local/letter_lips.sh [options] <letters-dir> <lips-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step letter_lips "$@"
