#!/usr/bin/env bash
# The recipe on synthetic talkers. conf/ holds this corpus's settings.
exec "$(dirname "$(readlink -f "$0")")/../../run.sh" --corpus demo "$@"
