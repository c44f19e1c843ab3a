#!/usr/bin/env bash
# Decodes sound and lips with the system in <exp-dir>, and scores the lattices, with your local/score.sh if you have one.
# Usage: steps/decode_fused.sh [--nj N] [--cmd CMD] [options] <graph-dir> <data-dir> <exp-dir>/<decode-name>
#   --transform-dir DIR    fMLLR transforms for a SAT model (default: from a first pass)
#   --weight W             a fixed audio weight: 1 is the sound alone, and 0 the lips (default: as tuned, else 0.7,
#                          raised where the lips disagree with the sound)
#   --beam N, --lattice-beam N, --max-active N, --acwt N    as in Kaldi (default: as tuned, else 16, 6, 7000 and 0.1);
#                          a small graph is searched exactly, unless the beam is below 16 or max-active below 500
#   --model DIR            the system's folder, if it is not <exp-dir>
#   --rescore DIR          on a large graph, rescore the lattices of this avfuse decode instead of searching
#   --skip-scoring true, --scoring-opts OPTIONS
set -euo pipefail
transform_dir='' weight='' beam='' lattice_beam='' max_active='' acwt='' model='' rescore=''
skip_scoring=false scoring_opts=''
steps=$(dirname "$(readlink -f "$0")")
# shellcheck source=utils/parse_options.sh
. "$steps/../utils/parse_options.sh"
[ $# = 3 ] || usage 2 >&2
graph=$1 data=$2 dir=$3

"$steps/../utils/avfuse.sh" step decode_fused --transform-dir "$transform_dir" --weight="$weight" --beam "$beam" \
  --lattice-beam "$lattice_beam" --max-active "$max_active" --acwt "$acwt" --model "$model" --rescore "$rescore" \
  "$graph" "$data" "$dir"

if [ "$skip_scoring" != true ] && [ -f "$data/text" ]; then
  scorer=local/score.sh
  [ -x "$scorer" ] || scorer=$steps/../local/score.sh
  read -ra options <<<"$scoring_opts"
  case ${AVFUSE_CMD:-local} in
    local | slurm | "slurm "*) ;; # Kaldi's scorers know neither
    *) options+=(--cmd "$AVFUSE_CMD") ;;
  esac
  "$scorer" ${options[@]+"${options[@]}"} "$data" "$graph" "$dir"
fi
