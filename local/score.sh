#!/usr/bin/env bash
# Scores a decode folder as Kaldi's scorer does: wer_LMWT_PENALTY for each pair, and scoring_kaldi/best_wer.
# Usage: local/score.sh [--min-lmwt 7] [--max-lmwt 17] [--word-ins-penalty 0.0,0.5,1.0] \
#          <data-dir> <lang-dir|graph-dir> <decode-dir>
set -euo pipefail
min_lmwt=7 max_lmwt=17 word_ins_penalty=0.0,0.5,1.0
utils=$(dirname "$(readlink -f "$0")")/../utils
# shellcheck source=utils/parse_options.sh
. "$utils/parse_options.sh"
[ $# = 3 ] || usage 2 >&2

exec "$utils/avfuse.sh" score-lattices "$3" "$2/words.txt" "$1/text" \
  --min-lmwt "$min_lmwt" --max-lmwt "$max_lmwt" --word-ins-penalty="$word_ins_penalty"
