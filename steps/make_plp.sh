#!/usr/bin/env bash
# Makes a data directory with PLP features.
# Usage: steps/make_plp.sh [options] <data-dir> <out-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step make_plp "$@"
