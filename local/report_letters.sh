#!/usr/bin/env bash
# Writes the letter study's results.tsv, details.tsv and report.html.
# Usage: local/report_letters.sh [options] <letters-dir> <rules-dir> <work-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step report_letters "$@"
