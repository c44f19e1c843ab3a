#!/usr/bin/env bash
# The late fusion study of Lucey et al. on isolated letters: AVLetters, or GRID's with --corpus grid --config letters.
# It takes the options of ../../run.sh, and reads as that does.
set -euo pipefail
# shellcheck source=utils/options.sh
. "$(dirname "$(readlink -f "$0")")/../../utils/options.sh" --corpus avletters "$@"

if [ "$study" != letters ]; then exec local/../run.sh; fi
if [ "$folds" != 0 ] && [ "$fold" = 0 ]; then exec local/run_folds.sh; fi
letters=data/local
if [ "$corpus" = grid ]; then letters=data/letters; fi

if stage 0 "prepare the letters"; then
  "local/${corpus}_data_prep.sh" "$data" data/local
  if [ "$corpus" = grid ]; then # monophones find each sentence's letter, by forced alignment of clean speech
    utils/prepare_lang.sh data/local data/lang
    for set in train tune test; do
      steps/extract_sound.sh "data/local/$set" "data/wav/$set" "data/$set"
      steps/make_plp.sh "data/$set" "data/plp/$set/clean"
    done
    steps/train_mono.sh --states 3 --mixtures "${mixtures[0]}" data/plp/train/clean data/lang exp/mono_audio
    for set in train tune test; do steps/align.sh "data/plp/$set/clean" data/lang exp/mono_audio "exp/ali_$set"; done
    local/cut_letters.sh data data/lang exp "$letters"
  fi
fi

if stage 1 "features, clean and noisy"; then
  if [ "$corpus" = grid ]; then
    steps/make_lips.sh data/train data/video/train
    for set in tune test; do steps/make_lips.sh --face data/train/face.mat "data/$set" "data/video/$set"; done
  fi
  local/letter_sound.sh "$letters" data/letter_audio
  local/letter_lips.sh "$letters" data/letter_video
fi

if stage 2 "train the classifiers and score every letter"; then
  for modality in audio video; do
    for part in 1 2 3 4; do
      local/classify_letters.sh --held-out "$part/4" "$letters" "data/letter_$modality" "exp/$modality/fold$part"
    done
    local/classify_letters.sh "$letters" "data/letter_$modality" "exp/$modality/all"
  done
fi

if stage 3 "choose the fusion rules' settings by cross-validation"; then
  local/choose_rules.sh "$letters" data/letter_audio data/letter_video exp exp/rules
fi

if stage 4 "write results.tsv and report.html"; then
  utils/remove.sh model
  local/report_letters.sh "$letters" exp/rules .
fi
