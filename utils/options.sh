# shellcheck shell=bash
# Sourced first by a recipe script, with the user's options as its arguments.
#
# It hands the script to `avfuse run`, which resolves the settings, locks the work folder and starts the script again
# there. That second time, it sets one variable per setting (--visual-lda becomes $visual_lda) and defines `stage`.

if [ -z "${AVFUSE_RUN:-}" ]; then
  root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
  # shellcheck source=cmd.sh
  . "$root/cmd.sh"
  if [ ! -f "$root/pyproject.toml" ]; then exec avfuse run --script "$0" "$@"; fi
  extras=()
  case " $* " in
    *" --config neural "* | *" --config=neural "* | *" --neural-"*) extras=(neural) ;;
  esac
  "$root/utils/setup.sh" ${extras[@]+"${extras[@]}"}
  exec "$root/.venv/bin/python" -P -m avfuse run --script "$0" "$@"
fi

# shellcheck source=/dev/null
. "$AVFUSE_RUN/settings.sh"

# stage NUMBER TITLE: true unless the stage lies past --stop-stage, which ends the run. The steps of a stage before
# --stage only check that their results are there and up to date; later ones are redone; with no --stage they resume.
stage() {
  export AVFUSE_STAGE=$1
  if [ -n "$last_stage" ] && [ "$1" -gt "$last_stage" ]; then
    echo "$(date +%T) stopped after stage $last_stage" >&2
    exit 0
  elif [ -n "$first_stage" ] && [ "$1" -lt "$first_stage" ]; then
    export AVFUSE_MODE=check
  else
    export AVFUSE_MODE=${first_stage:+redo}
    cp "$AVFUSE_RUN/run.json" "$AVFUSE_RUN/last_run.new" && mv "$AVFUSE_RUN/last_run.new" "$AVFUSE_RUN/last_run.json"
    echo "$(date +%T) ${pool:+fold $fold, }stage $1: $2" >&2
  fi
}
