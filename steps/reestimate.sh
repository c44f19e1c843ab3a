#!/usr/bin/env bash
# Re-estimates a fused HMM by Baum-Welch.
# Usage: steps/reestimate.sh [options] <data-dir> <lang-dir> <fused-dir> <exp-dir>   (--help lists the options)
exec "$(dirname "$(readlink -f "$0")")/../utils/avfuse.sh" step reestimate "$@"
