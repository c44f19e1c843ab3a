#!/usr/bin/env bash
# Stage 0 of run.sh for a Hugging Face model: installs what it needs into a checkout's .venv, and fetches it.
set -euo pipefail
. utils/options.sh
. local/systems.sh

root=$(dirname "$(dirname "$(readlink -f "$0")")")
if [ "$(dirname "$AVFUSE_PYTHON")" -ef "$root/.venv/bin" ]; then "$root/utils/setup.sh" pretrained; fi
steps/fetch_model.sh "$pretrained"
