#!/usr/bin/env bash
# Trains a perceptron to tell the states apart by the lips.
# Usage: steps/train_perceptron.sh [options] <data-dir> <lang-dir> <ali-dir> <visual-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_perceptron "$@"
