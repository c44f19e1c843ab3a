#!/usr/bin/env bash
# Stage 0 of run.sh for --audio-model or --external-data: the model or its data, and a lang in its phones.
set -euo pipefail
. utils/options.sh
. local/systems.sh

if [ -n "$pretrained" ]; then
  if [ "$fold" = 0 ]; then local/fetch_pretrained.sh; fi
  utils/prepare_lang.sh data/local data/lang_external
elif [ -n "$audio_model" ]; then
  steps/import_model.sh "$audio_model" "$imported"
  utils/prepare_lang.sh --like "$imported" data/local data/lang_external
else
  utils/prepare_lang.sh --with-external-data true data/local data/lang_external
  steps/extract_sound.sh data/local/external_data data/wav/external_data data/external_data
fi
