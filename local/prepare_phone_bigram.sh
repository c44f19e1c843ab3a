#!/usr/bin/env bash
# Stage 0 of run.sh for a phone bigram: langs whose words are phones.
set -euo pipefail
. utils/options.sh
. local/systems.sh

utils/prepare_lang.sh --phones true --like data/lang data/local data/lang_phones
if has_external; then
  utils/prepare_lang.sh --phones true --like "${imported:-data/lang_external}" data/local data/lang_external_phones
fi
