#!/usr/bin/env bash
# Lists AVDBAE from its manifest.tsv, as Table 1 of Kalantari et al. splits it.
# Usage: local/avdbae_data_prep.sh [options] <corpus-dir> <local-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step prepare_data --corpus avdbae "$@"
