#!/usr/bin/env bash
# Sets up as run.sh does, and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
utils/setup.sh test
.venv/bin/python -m avfuse kaldi-path >/dev/null
exec .venv/bin/python -m pytest --numprocesses 2 --dist loadfile "$@"
