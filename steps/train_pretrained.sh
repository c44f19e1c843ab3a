#!/usr/bin/env bash
# Adapts a Hugging Face model's encoder to a corpus and its noise, with a head for the states of <ali-dir>.
# Usage: steps/train_pretrained.sh [options] <data-dir> <lang-dir> <ali-dir> <model-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_pretrained "$@"
