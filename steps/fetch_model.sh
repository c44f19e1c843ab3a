#!/usr/bin/env bash
# Copies the Hugging Face model that --audio-model names, from its folder or from the hub.
# Usage: steps/fetch_model.sh [options] <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step fetch_model "$@"
