#!/usr/bin/env bash
# Chooses the late fusion rules' settings, and applies them.
# Usage: local/choose_rules.sh [options] <letters-dir> <sound-dir> <lips-dir> <exp-root> <rules-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step choose_rules "$@"
