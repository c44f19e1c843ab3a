#!/usr/bin/env bash
# Copies a data directory, with each recording's sound as a WAV file.
# Usage: steps/extract_sound.sh [options] <data-dir> <wav-dir> <out-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step extract_sound "$@"
