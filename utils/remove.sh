#!/usr/bin/env bash
# Deletes what avfuse's steps wrote in a folder, and nothing else.
# Usage: utils/remove.sh [options] <folder>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step remove "$@"
