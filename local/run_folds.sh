#!/usr/bin/env bash
# Cross-validation. The whole corpus gets its features once; then the recipe runs for each fold, in foldN.
set -euo pipefail
. utils/options.sh
. local/systems.sh

if stage 0 "features of the whole corpus, for every fold"; then
  if [ -n "$labels" ]; then local/run_labelling.sh; fi
  "local/${corpus}_data_prep.sh" ${labels:+--labels "$labels"} "$corpus_dir" data/local
  if [ -n "$imported" ]; then steps/import_model.sh "$audio_model" "$imported"; fi
  if [ -n "$pretrained" ]; then local/fetch_pretrained.sh; fi
  if [ "$corpus" != avletters ]; then
    steps/extract_sound.sh --like "$imported" data/local/all data/wav/all data/all
    steps/make_plp.sh data/all data/plp/all/clean
    steps/make_lips.sh data/all data/video/all
  fi
fi

# Up to --nj folds run side by side and share the jobs, since parts of each can use only one.
folders=() running=()
for number in $(seq "$folds"); do
  if [ "${#running[@]}" = "$AVFUSE_NJ" ]; then
    wait "${running[0]}"
    running=("${running[@]:1}")
  fi
  utils/avfuse.sh run-fold "$number" &
  running+=("$!") folders+=("fold$number")
done
for process in "${running[@]}"; do wait "$process"; done

last=8
if [ "$study" = letters ]; then last=4; fi
if stage "$last" "pool the folds"; then
  utils/remove.sh model
  utils/avfuse.sh step report_folds "${folders[@]}" .
fi
