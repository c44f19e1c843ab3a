#!/usr/bin/env bash
# Tracks the mouths in video.scp. Give every set but the training set --face data/train/face.mat.
# Usage: steps/make_lips.sh [options] <data-dir> [<lips-dir>]   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step make_lips "$@"
