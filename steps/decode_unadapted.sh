#!/usr/bin/env bash
# Recognises and scores with a Hugging Face model as it came.
# Usage: steps/decode_unadapted.sh [options] <data-dir> <model-dir> <score-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step decode_unadapted "$@"
