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
read -r version <"$utils/../.python-version"  # the latest for which LiteRT, which runs the face networks, has a build
for python in "$utils/../.venv/bin/python" ${PYTHON:+"$PYTHON"} "python$version" python3; do
  if [[ $("$python" --version 2>/dev/null) == "Python $version."* ]]; then
    exec "$python" "$utils/make_venv.py" "$@"
  fi
done
echo "avfuse needs Python $version. Install it, or name it in the variable PYTHON." >&2
exit 1
