# shellcheck shell=bash
# Sourced by a script that is made of other steps. As in Kaldi, `--some-name VALUE` sets the variable some_name, which
# the script must have given a default, and the other arguments stay in "$@". An empty value leaves a step's own default.
# --nj and --cmd pass to every step. The script's first comment is its usage message.

usage() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  exit "$1"
}

while [[ ${1:-} == -* ]]; do
  if [ "$1" = --help ] || [ "$1" = -h ]; then usage 0; fi
  if [[ $1 == *=* ]]; then set -- "${1%%=*}" "${1#*=}" "${@:2}"; fi
  option=${1#--}
  option=${option//-/_}
  if [ $# -lt 2 ]; then
    echo "$0: $1 needs a value" >&2
    exit 2
  elif [ "$option" = nj ]; then
    export AVFUSE_NJ=$2
  elif [ "$option" = cmd ]; then
    export AVFUSE_CMD=$2
  elif [[ $option =~ ^[a-z_]+$ ]] && grep -qE "^([a-z_]+=[^ ]* )*$option=[^\$]" "$0"; then
    printf -v "$option" %s "$2"
  else
    echo "$0: there is no option $1; see --help" >&2
    exit 2
  fi
  shift 2
done
