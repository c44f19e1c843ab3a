#!/usr/bin/env bash
# Adapts an audio model to a corpus by fMLLR and MAP.
# Usage: steps/adapt_audio.sh [options] <data-dir> <lang-dir> <model-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step adapt_audio "$@"
