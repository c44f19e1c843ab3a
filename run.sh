#!/usr/bin/env bash
# The avfuse recipe for continuous speech. ./run.sh --help lists the options; with none, it runs a synthetic demo.
#
# Below, each option is a variable, and the current folder is --work. A step takes any setting that it is not given
# from the run. It is skipped if it has been done already, with the same arguments, inputs and code.
set -euo pipefail
# shellcheck source=utils/options.sh
. "$(dirname "$(readlink -f "$0")")/utils/options.sh"
. local/systems.sh

if [ "$study" = letters ]; then exec local/../egs/avletters/run.sh; fi
if [ "$folds" != 0 ] && [ "$fold" = 0 ]; then exec local/run_folds.sh; fi

if stage 0 "prepare the data, the lexicon and any external model"; then
  if [ -n "$labels" ] && [ "$fold" = 0 ]; then local/run_labelling.sh; fi
  "local/${corpus}_data_prep.sh" ${labels:+--labels "$labels"} "$corpus_dir" data/local
  utils/prepare_lang.sh data/local data/lang
  if [ "$grammar" != phones ] && ! has_own_words; then utils/check_vocabulary.sh data/local exp/unsayable; fi
  if has_external; then local/prepare_external.sh; fi
  for set in train tune test; do
    steps/extract_sound.sh --like "$imported" "data/local/$set" "data/wav/$set" "data/$set"
  done
  if [ "$grammar" = phones ] || [ "$phone_bigram" = true ]; then local/prepare_phone_bigram.sh; fi
fi

if stage 1 "audio features, clean and noisy"; then
  for set in train tune test; do
    steps/make_plp.sh "data/$set" "data/plp/$set/clean"
    steps/augment.sh --role "$set" "data/plp/$set"
    if [ -n "$imported" ]; then
      steps/make_features.sh "$imported" "data/$set" "data/external/$set/clean"
      steps/augment.sh --role "$set" "data/external/$set"
    fi
  done
fi

if stage 2 "track mouths and compute visual features"; then
  steps/make_lips.sh data/train data/video/train
  for set in tune test; do
    steps/make_lips.sh --face data/train/face.mat "data/$set" "data/video/$set"
  done
fi

if stage 3 "train the audio model" && { has_own_audio || [ -n "$pretrained" ]; }; then
  if [ "$leaves" = 0 ]; then
    steps/train_mono.sh --tune-data data/plp/tune data/plp/train data/lang exp/mono_audio
  else
    steps/train_mono.sh --tune-data data/plp/tune data/plp/train/clean data/lang exp/mono_audio
    steps/train_lda_mllt.sh --leaves "$leaves" data/plp/train data/lang exp/mono_audio exp/tri_audio
    steps/train_sat.sh --sat "$sat" data/plp/train data/lang exp/tri_audio exp/sat_audio
  fi
  steps/align.sh data/plp/train/clean data/lang "$(own_audio)" exp/ali_audio
fi

if stage 4 "train and adapt the external audio model" && has_external; then
  local/run_external.sh
fi

if stage 5 "train the visual streams"; then
  if has_own_audio; then
    steps/train_fused.sh --tune-data data/plp/tune data/plp/train/clean data/lang exp/ali_audio exp/visual_fused
    local/run_paper.sh
  fi
  if has_external && wanted cross_fused; then local/run_cross_fused.sh; fi
fi

# local/systems.sh says what each system is made of.
if stage 6 "tune stream weights, beam, grammar scale and insertion penalty"; then
  for system in $(all_systems); do
    parts_of "$system"
    utils/mkgraph.sh "$graph_lang" "$hmm" "$graph"
    steps/adapt_speakers.sh "$graph" "$feats/tune" "$hmm" "$speakers/tune"
    if [ "$streams" != gmm ]; then
      steps/tune_shares.sh --transform-dir "$speakers/tune" "$lang" "$feats/tune" "$model" "$shares"
      model=$shares
    fi
    steps/tune.sh --streams "$streams" --blind "$is_blind" --transform-dir "$speakers/tune" \
      --rescore "${variant_of:+$variant_of/decode_tune}" "$lang" "$graph" "$feats/tune" "$model" "exp/$system"
  done
  if has_own_words; then local/run_own_words.sh tune; fi
fi

if stage 7 "decode and score"; then
  for system in $(all_systems); do
    parts_of "$system"
    steps/adapt_speakers.sh "$graph" "$feats/test" "$hmm" "$speakers/test"
    steps/decode_fused.sh --transform-dir "$speakers/test" --rescore "${variant_of:+$variant_of/decode_test}" \
      --skip-scoring true "$graph" "$feats/test" "exp/$system/decode_test"
    for set in tune test; do
      steps/score.sh "$feats/$set" "$graph" "exp/$system/decode_$set" "exp/$system/score_$set"
    done
    if [ "$test_sweep" = true ] && wanted "$system"; then
      steps/sweep.sh --transform-dir "$speakers/test" "$graph_lang" "$feats/test" "exp/$system" "exp/$system/sweep_test"
    fi
  done
  if has_own_words; then local/run_own_words.sh test; fi
fi

if stage 8 "write model/, results.tsv and report.html"; then
  if system=$(best_system); then
    parts_of "$system"
    steps/export.sh --transform-dir "${speakers:+$speakers/tune}" \
      "$feats/train/clean" "$feats/tune" "$lang" "exp/$system" model
  else
    utils/remove.sh model
  fi
  folders=()
  for system in $(all_systems) $(own_word_systems); do folders+=("exp/$system"); done
  steps/report.sh "${folders[@]}" .
fi
