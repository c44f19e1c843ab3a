#!/usr/bin/env bash
# Chooses each stream's share within its modality.
# Usage: steps/tune_shares.sh [options] <lang-dir> <data-dir> <model-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step tune_shares "$@"
