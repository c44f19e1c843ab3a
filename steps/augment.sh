#!/usr/bin/env bash
# Adds noisy data directories beside <conditions-dir>/clean.
# Usage: steps/augment.sh [options] <conditions-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step augment "$@"
