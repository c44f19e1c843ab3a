#!/usr/bin/env bash
# Runs the avfuse that these scripts belong to, wherever they are linked, with your recipe's Kaldi if ./path.sh has one.
if [ -n "${AVFUSE_SERVER:-}" ]; then exec "$AVFUSE_PYTHON" -I -S "$AVFUSE_CLIENT" "$@"; fi # see jobs/server.py

root=$(dirname "$(dirname "$(readlink -f "$0")")")
# shellcheck source=/dev/null
if [ -f ./path.sh ] && [ ! ./path.sh -ef "$root/path.sh" ]; then . ./path.sh >&2; fi
if [ ! -f "$root/pyproject.toml" ] || { [ ! -d "$root/.venv" ] && hash avfuse 2>/dev/null; }; then exec avfuse "$@"; fi
"$root/utils/setup.sh" && exec "$root/.venv/bin/python" -P -m avfuse "$@"
