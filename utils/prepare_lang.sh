#!/usr/bin/env bash
# Makes a lang folder, with its G.fst.
# Usage: utils/prepare_lang.sh [options] <local-dir> <lang-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step prepare_lang "$@"
