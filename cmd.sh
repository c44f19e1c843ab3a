# shellcheck shell=bash
# Where run.sh runs its jobs, unless --cmd says otherwise:
#   local                          this machine, --nj at a time
#   slurm --mem 2G --time 1:00:00  Slurm array jobs
#   queue.pl --config queue.conf   any launcher with Kaldi's `JOB=1:N log command` contract
export AVFUSE_CMD=${AVFUSE_CMD:-local}
