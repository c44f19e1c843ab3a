#!/usr/bin/env bash
# Recognises and scores in a Hugging Face model's own vocabulary, with a system from tune_words.sh.
# Usage: steps/decode_words.sh [options] <data-dir> <lang-dir> <system-dir> <score-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step decode_words "$@"
