#!/usr/bin/env bash
# Aligns with an audio model.
# Usage: steps/align.sh [options] <data-dir> <lang-dir> <model-dir> <ali-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step align "$@"
