#!/usr/bin/env bash
# Labels utterances by a Hugging Face model.
# Usage: steps/label_words.sh [options] <data-dir> <model-dir> <label-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step label_words "$@"
