#!/usr/bin/env bash
# Writes a model folder for avfuse transcribe.
# Usage: steps/export.sh [options] <train-dir> <tune-dir> <lang-dir> <system-dir> <model-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step export "$@"
