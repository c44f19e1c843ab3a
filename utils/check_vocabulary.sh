#!/usr/bin/env bash
# Prints how much of the tune and test sets the grammar cannot say.
# Usage: utils/check_vocabulary.sh [options] <local-dir> <out-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step check_vocabulary "$@"
