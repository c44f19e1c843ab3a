#!/usr/bin/env bash
# Labels utterances by a Kaldi, MFA or HTK model.
# Usage: steps/label.sh [options] <lang-dir> <graph-dir> <data-dir> <model-dir> <label-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step label "$@"
