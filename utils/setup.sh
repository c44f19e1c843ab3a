#!/usr/bin/env bash
# Makes the checkout's .venv, with the extras named as arguments, unless it is up to date.
set -euo pipefail

case $(uname -s) in
  Linux | Darwin) ;;
  *)
    echo "avfuse needs Linux or macOS, as Kaldi does. On Windows, run it inside WSL 2." >&2
    exit 1
    ;;
esac

utils=$(dirname "${BASH_SOURCE[0]}")
for python in "$utils/../.venv/bin/python" ${PYTHON:+"$PYTHON"} python3 python3.11 python3.12 python3.13 python3.14; do
  if "$python" -S -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    exec "$python" "$utils/make_venv.py" "$@"
  fi
done
echo "avfuse needs Python 3.11 or later. Install it, or name it in the variable PYTHON." >&2
exit 1
