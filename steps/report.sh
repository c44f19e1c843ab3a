#!/usr/bin/env bash
# Writes results.tsv, details.tsv and report.html.
# Usage: steps/report.sh [options] <system-dir>... <work-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step report "$@"
