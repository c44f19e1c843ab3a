#!/usr/bin/env bash
# Stage 0 of run.sh for a folder's recordings without transcripts: --audio-model labels them, in data/labelled.
# A GMM is first adapted to what transcripts there are, and then to its own labels.
set -euo pipefail
. utils/options.sh
. local/systems.sh

cut=data/untranscribed dir=exp/labelling
steps/cut_recordings.sh "$corpus_dir" "$cut"
if [ ! -f "$cut/train/segments" ]; then
  utils/remove.sh "$labels"
  exit
elif [ -n "$pretrained" ]; then
  local/fetch_pretrained.sh
  steps/label_words.sh "$cut/train" "$pretrained" "$labels"
  exit
elif [ -z "$arpa" ]; then
  echo "avfuse: to label recordings without transcripts, a Kaldi, MFA or HTK model needs --arpa" >&2
  exit 1
fi

steps/import_model.sh "$audio_model" "$imported"
utils/prepare_lang.sh --like "$imported" "$cut" "$dir/lang"
utils/mkgraph.sh "$dir/lang" "$imported" "$dir/graph"
steps/make_features.sh "$imported" "$cut/train" "$dir/feats"
start=$imported
if [ -f "$cut/tune/text" ]; then
  steps/extract_sound.sh --like "$imported" "$cut/tune" "$dir/wav" "$dir/known"
  steps/make_features.sh "$imported" "$dir/known" "$dir/known_feats"
  steps/adapt_audio.sh --sat false --adapt-relevance 3 "$dir/known_feats" "$dir/lang" "$imported" "$dir/adapted"
  start=$(first_model "$dir/adapted" "$imported")
fi
steps/label.sh "$dir/lang" "$dir/graph" "$dir/feats" "$start" "$dir/first_labels"
steps/adapt_audio.sh --sat false "$dir/first_labels" "$dir/lang" "$start" "$dir/self_adapted"
steps/label.sh "$dir/lang" "$dir/graph" "$dir/feats" "$(first_model "$dir/self_adapted" "$start")" "$labels"
