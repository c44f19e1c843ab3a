#!/usr/bin/env bash
# Weighs the streams against a Hugging Face model's own scores for its sentences.
# Usage: steps/tune_words.sh [options] <data-dir> <lang-dir> <model-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step tune_words "$@"
