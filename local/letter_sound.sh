#!/usr/bin/env bash
# Makes the letters' audio features, clean and noisy.
# Usage: local/letter_sound.sh [options] <letters-dir> <sound-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step letter_sound "$@"
