#!/usr/bin/env bash
# Makes a decoding graph.
# Usage: utils/mkgraph.sh [options] <lang-dir> <model-dir> <graph-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step mkgraph "$@"
