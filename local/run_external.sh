#!/usr/bin/env bash
# Stage 4 of run.sh: trains a model on --external-data, and adapts that or --audio-model to the corpus.
# A Hugging Face model has no states of its own, and learns those of stage 3.
set -euo pipefail
. utils/options.sh
. local/systems.sh

if [ -n "$pretrained" ]; then
  own_words=false
  if has_own_words; then own_words=true; fi
  steps/train_pretrained.sh --own-words "$own_words" \
    data/plp/train/clean data/lang_external exp/ali_audio "$pretrained" exp/external_adapted
  for set in train tune test; do
    steps/make_features.sh exp/external_adapted "data/$set" "data/external/$set/clean"
    if [ "$set" != train ]; then steps/augment.sh --role "$set" "data/external/$set"; fi
  done
  exit
fi
if [ -n "$external_data" ]; then
  even=false
  if [ "$leaves" = 0 ]; then even=true; fi # the paper's monophones
  steps/make_plp.sh data/external_data data/plp/external_data/clean
  steps/train_mono.sh --states 3 --mixtures "$external_mixtures" --even "$even" --slow-start true \
    data/plp/external_data data/lang_external exp/mono_external
  if [ "$leaves" != 0 ]; then
    steps/train_lda_mllt.sh data/plp/external_data data/lang_external exp/mono_external exp/tri_external
  fi
fi
steps/adapt_audio.sh --adapt "$adapt" "$external_feats/train" data/lang_external "$(unadapted_audio)" exp/external_adapted
