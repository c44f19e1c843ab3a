#!/usr/bin/env bash
# The recipe on many talkers and real sentences: give --data DIR, a folder corpus such as the one in RESULTS.md.
# It has office noise already, so the added noise is mild. Add --folds 7 to test every talker.
exec "$(dirname "$(readlink -f "$0")")/../../run.sh" --corpus folder --snrs 10,5 --work work/talkers "$@"
