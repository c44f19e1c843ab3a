#!/usr/bin/env bash
# Where external audio pays: the recipe at several amounts of audio-visual training data.
#   egs/grid/learning_curve.sh WORK "10 20 50" --data DIR --audio-model PATH [other options of run.sh]
# Writes WORK/curve.tsv: the test rows of results.tsv, each led by the number of training sentences.
set -euo pipefail
work=$1 sizes=$2
shift 2
run=$(dirname "${BASH_SOURCE[0]}")/../../run.sh

for size in $sizes; do
  "$run" --corpus grid --work "$work" --train-sentences "$size" --compare false "$@"
  awk -v size="$size" '$2 == "test" { print size "\t" $0 }' "$work/results.tsv" >"$work/curve.$size.tsv"
done
{
  printf 'sentences\t%s\n' "$(head -n 1 "$work/results.tsv")"
  for size in $sizes; do cat "$work/curve.$size.tsv"; done
} >"$work/curve.tsv"
