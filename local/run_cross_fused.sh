#!/usr/bin/env bash
# Stage 5 of run.sh with an external model: cross-database training (Kalantari et al.).
# The external model aligns the corpus, and the lips learn its states.
set -euo pipefail
. utils/options.sh
. local/systems.sh

train=$external_feats/train
steps/align.sh "$train/clean" data/lang_external "$(external_audio)" exp/ali_external_audio
steps/train_fused.sh --tune-data "$external_feats/tune" \
  "$train/clean" data/lang_external exp/ali_external_audio exp/visual_cross_fused
if [ "$reestimate" != none ]; then
  steps/reestimate.sh --reestimate "$reestimate" --sync exp/visual_cross_fused/sync \
    "$train" data/lang_external exp/visual_cross_fused exp/reestimated
fi
