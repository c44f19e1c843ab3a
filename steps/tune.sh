#!/usr/bin/env bash
# Tunes the system in <model-dir> on a tune set: its stream weights, beam, grammar scale and insertion penalty.
# The choices go into <exp-dir>/system.json, which steps/decode_fused.sh and steps/export.sh read.
# Usage: steps/tune.sh [--nj N] [--cmd CMD] [options] <lang-dir> <graph-dir> <data-dir> <model-dir> <exp-dir>
#   --blind true|false     learn time-varying weights, or choose one weight per noise condition (default: true)
#   --streams both|audio|video|gmm
# The other options are those of train_weights.sh, tune_weights.sh and tune_scales.sh.
set -euo pipefail
blind=true streams=both transform_dir='' noise_dir='' seed='' weights='' beams='' lattice_beam='' tune_for=''
grammar_scales='' penalties='' rescore=''
steps=$(dirname "$(readlink -f "$0")")
# shellcheck source=utils/parse_options.sh
. "$steps/../utils/parse_options.sh"
[ $# = 5 ] || usage 2 >&2
lang=$1 graph=$2 data=$3 model=$4 dir=$5

if [ "$blind" = true ] && [ "$streams" = both ]; then
  "$steps/train_weights.sh" --noise-dir "$noise_dir" --seed "$seed" "$lang" "$graph" "$data" "$model" "$dir/gate"
  model=$dir/gate
fi
"$steps/tune_weights.sh" --streams "$streams" --weights "$weights" --beams "$beams" --lattice-beam "$lattice_beam" \
  --transform-dir "$transform_dir" --rescore "$rescore" --tune-for "$tune_for" \
  "$graph" "$data" "$model" "$dir/sweep_tune"
"$steps/decode_fused.sh" --model "$dir/sweep_tune" --transform-dir "$transform_dir" --rescore "$rescore" \
  --skip-scoring true "$graph" "$data" "$dir/decode_tune"
"$steps/tune_scales.sh" --grammar-scales "$grammar_scales" --penalties="$penalties" --tune-for "$tune_for" \
  "$graph" "$data" "$dir/sweep_tune" "$dir/decode_tune" "$dir"
