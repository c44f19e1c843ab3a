#!/usr/bin/env bash
# Draws the demo's synthetic talkers into <corpus-dir>, and lists them.
# Usage: local/demo_data_prep.sh <corpus-dir> <local-dir>
set -euo pipefail
utils=$(dirname "$(readlink -f "$0")")/../utils
# shellcheck source=utils/parse_options.sh
. "$utils/parse_options.sh"
[ $# = 2 ] || usage 2 >&2

"$utils/avfuse.sh" step draw_demo "$1"
"$utils/avfuse.sh" step prepare_data --corpus demo "$1" "$2"
