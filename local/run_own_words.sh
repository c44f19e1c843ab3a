#!/usr/bin/env bash
# Stages 6 and 7 of run.sh for a Hugging Face model's own vocabulary, which needs no graph.
# Its argument is the set: tune or test.
set -euo pipefail
. utils/options.sh
. local/systems.sh

set=$1 data=$external_feats/$1
if [ "$set" = tune ]; then
  steps/tune_words.sh "$data" data/lang_external "$(external_audio)" exp/external_audio
  if wanted cross_fused; then
    parts_of cross_fused
    steps/tune_shares.sh data/lang_external "$data" "$model" "$shares"
    steps/tune_words.sh --like exp/external_audio "$data" data/lang_external "$shares" exp/cross_fused
  fi
fi
if [ "$set" = tune ] && [ "$fold" != 0 ]; then exit; fi # nothing more is tuned, and another fold tests these talkers
for system in $(own_word_systems); do
  if [ "$system" = external_unadapted ]; then
    steps/decode_unadapted.sh "$data" "$pretrained" "exp/$system/score_$set"
  elif [ "$set" = test ]; then
    steps/decode_words.sh "$data" data/lang_external "exp/$system" "exp/$system/score_$set"
  fi
done
