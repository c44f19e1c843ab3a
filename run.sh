#!/usr/bin/env bash
# The avfuse recipe. ./run.sh --help lists the options and stages; with none, it runs a synthetic demo.
# The stages themselves read top to bottom in python/avfuse/recipe/sentences.py and letters.py.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

extras=()
case " $* " in
  *" --config neural "* | *" --config=neural "* | *" --neural-"*) extras=(neural) ;;
esac
"$root/utils/setup.sh" ${extras[@]+"${extras[@]}"}

# shellcheck source=cmd.sh
. "$root/cmd.sh"
exec "$root/.venv/bin/python" -P -m avfuse run "$@"
