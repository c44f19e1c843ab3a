# shellcheck shell=bash
# `. ./path.sh` puts avfuse, Kaldi and sox on PATH. To use your own Kaldi, export KALDI_ROOT first.
avfuse_root=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" && pwd)
if "$avfuse_root/utils/setup.sh" && avfuse_tools=$("$avfuse_root/.venv/bin/python" -P -m avfuse kaldi-path); then
  export PATH="$avfuse_root/.venv/bin:$PATH${avfuse_tools:+:$avfuse_tools}"
  unset avfuse_root avfuse_tools
else
  return 1
fi
