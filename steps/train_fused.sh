#!/usr/bin/env bash
# Adds lips to the audio model that made the alignments: a visual GMM for each of its states (the fused HMM of
# Kalantari et al.), and classifiers beside those. Run steps/make_lips.sh on <data-dir> first.
# Usage: steps/train_fused.sh [--nj N] [--cmd CMD] [options] <data-dir> <lang-dir> <ali-dir> <exp-dir>
# The other options are those of the steps that it calls, from sync_lips.sh to train_networks.sh.
set -euo pipefail
visual_copies='' seed='' visual_context='' visual_step='' visual_offset='' nearest_frame='' visual_lda='' visual_mllt=''
visual_mixtures='' visual_relevance='' tune_data='' visual_units='' neural_epochs='' neural_audio_epochs=''
lip_features=''
steps=$(dirname "$(readlink -f "$0")")
# shellcheck source=utils/parse_options.sh
. "$steps/../utils/parse_options.sh"
[ $# = 4 ] || usage 2 >&2
data=$1 lang=$2 ali=$3 dir=$4

"$steps/sync_lips.sh" --lip-features "$lip_features" --visual-offset="$visual_offset" "$data" "$lang" "$ali" "$dir/sync"
"$steps/augment_lips.sh" --lip-features "$lip_features" --visual-copies "$visual_copies" --seed "$seed" \
  "$data" "$dir/lip_copies"
"$steps/train_visual.sh" --sync "$dir/sync" --lip-copies "$dir/lip_copies" --tune-data "$tune_data" \
  --lip-features "$lip_features" \
  --visual-context "$visual_context" --visual-step "$visual_step" --visual-offset="$visual_offset" \
  --nearest-frame "$nearest_frame" --visual-lda "$visual_lda" --visual-mllt "$visual_mllt" \
  --visual-mixtures "$visual_mixtures" --visual-relevance "$visual_relevance" "$data" "$lang" "$ali" "$dir"
"$steps/train_perceptron.sh" --sync "$dir/sync" --lip-copies "$dir/lip_copies" --visual-units "$visual_units" \
  --seed "$seed" "$data" "$lang" "$ali" "$dir" "$dir/perceptron"
"$steps/train_networks.sh" --neural-epochs "$neural_epochs" --neural-audio-epochs "$neural_audio_epochs" \
  --sync "$dir/sync" --seed "$seed" "$data" "$lang" "$ali" "$dir/networks"
"$steps/fuse.sh" "$ali" "$dir" "$dir/perceptron" "$dir/networks/video" "$dir/networks/audio" "$dir"
