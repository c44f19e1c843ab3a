#!/usr/bin/env bash
# Stage 5 of run.sh: those baselines of Kalantari et al. that --systems asks for, each from a flat start.
set -euo pipefail
. utils/options.sh
. local/systems.sh

for name in video joint early; do
  if wanted "$name" && { [ "$name" != video ] || [ "$separate_video" = true ]; }; then
    steps/train_mono.sh --modelled "$name" --visual-model exp/visual_fused --tune-data data/plp/tune \
      data/plp/train data/lang "exp/mono_$name"
  fi
done
