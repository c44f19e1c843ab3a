#!/usr/bin/env bash
# Makes a system of an audio model and further streams over its states.
# Usage: steps/fuse.sh [options] <model-dir> <stream-dir>... <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step fuse "$@"
