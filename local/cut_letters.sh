#!/usr/bin/env bash
# Finds the letter of each aligned GRID sentence.
# Usage: local/cut_letters.sh [options] <data-root> <lang-dir> <exp-root> <letters-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step cut_letters "$@"
