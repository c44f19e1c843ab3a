#!/usr/bin/env bash
# The recipe on GRID: give --data DIR, and --download s1 to fetch a talker. conf/ holds this corpus's settings.
exec "$(dirname "$(readlink -f "$0")")/../../run.sh" --corpus grid "$@"
