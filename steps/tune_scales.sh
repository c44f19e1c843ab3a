#!/usr/bin/env bash
# Chooses the grammar scale and the insertion penalty on lattices.
# Usage: steps/tune_scales.sh [options] <graph-dir> <data-dir> <model-dir> <decode-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step tune_scales "$@"
