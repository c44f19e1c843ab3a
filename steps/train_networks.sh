#!/usr/bin/env bash
# Trains a lip-reading network and an audio network, with PyTorch.
# Usage: steps/train_networks.sh [options] <data-dir> <lang-dir> <ali-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step train_networks "$@"
