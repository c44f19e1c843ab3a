#!/usr/bin/env bash
# Copies somebody else's audio model, with all that is needed to make its features.
# Usage: steps/import_model.sh [options] <model> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step import_model "$@"
