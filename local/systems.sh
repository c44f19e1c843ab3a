# shellcheck shell=bash disable=SC2034
# Which systems a run has, and what each is made of. Sourced by run.sh and by the scripts here, after the settings.

corpus_dir=${data:-${pool:-$PWD}/data/synthetic}
imported=${audio_model:+exp/external_model} pretrained=
if [[ $audio_model == [!/]* ]] || [ -f "$audio_model/config.json" ]; then # a Hugging Face name or folder
  pretrained=${pool:+$pool/}exp/external_model imported=
fi
labels=
if [ "$corpus" = folder ] && [ -n "$audio_model" ]; then labels=${pool:+$pool/}data/labelled; fi
external_feats=data/${audio_model:+external}${external_data:+plp}

wanted() { [[ " ${systems[*]} " == *" $1 "* ]]; }
has_external() { [ -n "$audio_model$external_data" ]; }
has_own_audio() { wanted audio || wanted video || wanted fused || wanted joint || wanted early; }
has_own_words() { [ -n "$pretrained" ] && [ "$grammar$arpa" = corpus ] && [ ! -s data/local/dict/slots.txt ]; }
has_classifiers() { [ "$visual_units$neural_epochs$neural_audio_epochs" != 000 ]; }

# The first of these folders that holds a model. A step that has nothing to do leaves its folder empty.
first_model() {
  local folder
  for folder; do if [ -f "$folder/final.mdl" ]; then break; fi; done
  echo "$folder"
}

own_audio() { if [ "$leaves" = 0 ]; then echo exp/mono_audio; else first_model exp/sat_audio exp/tri_audio; fi; }

unadapted_audio() {
  if [ -n "$imported" ]; then echo "$imported"; elif [ "$leaves" = 0 ]; then echo exp/mono_external; else echo exp/tri_external; fi
}

external_audio() { first_model exp/external_adapted "$(unadapted_audio)"; }

external_systems() {
  local name
  for name in external_audio cross_fused; do if wanted "$name" && has_external; then echo "$name"; fi; done
}

reported_systems() {
  local name
  for name in audio video fused joint early; do if wanted "$name"; then echo "$name"; fi; done
  if ! has_own_words; then external_systems; fi
}

# Those that use a Hugging Face model's own vocabulary, and so no graph.
own_word_systems() {
  if has_own_words; then external_systems; fi
  if has_own_words && [ "$compare" = true ]; then echo external_unadapted; fi
}

# Variants that details.tsv sets beside those.
compared_systems() {
  local name last=
  for name in $(reported_systems); do
    if [[ $name == *fused ]] && [ "$blind" = true ]; then echo "${name}_per_condition"; fi
    if [[ $name == *fused ]]; then last=$name; fi
  done
  if [ -n "$last" ] && has_classifiers; then echo "${last}_gmm"; fi
  if [ -n "$pretrained" ]; then return; fi # it has no states until it is adapted
  if has_external && [ "$(external_audio)" != "$(unadapted_audio)" ]; then echo external_unadapted; fi
}

all_systems() {
  local name
  if [ "$grammar" != phones ]; then reported_systems; fi
  if [ "$grammar" != phones ] && [ "$compare" = true ]; then compared_systems; fi
  if [ "$grammar" = phones ] || [ "$phone_bigram" = true ]; then
    for name in $(reported_systems); do echo "${name}_phone_bigram"; done
  fi
}

# The system for model/, if there is one. Ready log-likelihoods cannot score new recordings, and folds only measure.
best_system() {
  if [ "$grammar" = phones ] || [ "$fold" != 0 ]; then return 1; fi
  if wanted cross_fused && has_external && [ ! -f "$imported/likes.clean.scp" ]; then
    echo cross_fused
  elif wanted fused; then
    echo fused
  elif wanted joint; then
    echo joint
  else
    echo "         no model/ is written: it needs a fused system whose audio model can score new recordings" >&2
    return 1
  fi
}

# parts_of SYSTEM sets: feats and lang; hmm, whose states it has; model, the folder of its streams; the streams to use;
# is_blind; variant_of, the system whose lattices it may rescore; graph_lang and graph; and speakers and shares, the
# folders of what systems have in common.
parts_of() {
  local name=${1%_phone_bigram} suffix=
  feats=data/plp lang=data/lang hmm=$(own_audio) model=exp/visual_fused streams=both is_blind=false variant_of=''
  case $name in
    external_* | cross_fused*) feats=$external_feats lang=data/lang_external hmm=$(external_audio) ;;
  esac
  case $name in
    audio) streams=audio ;;
    video) if [ "$separate_video" = true ]; then hmm=exp/mono_video model=$hmm; else streams=video; fi ;;
    joint | early) hmm=exp/mono_$name model=$hmm ;;
    external_unadapted) hmm=$(unadapted_audio) model=$hmm ;;
    external_audio)
      model=$hmm streams=audio
      if [ "$neural_audio_epochs" != 0 ] && wanted cross_fused; then model=exp/visual_cross_fused; fi
      ;;
    cross_fused*)
      model=exp/visual_cross_fused
      if [ "$reestimate" != none ]; then hmm=exp/reestimated model=$hmm; fi
      ;;
  esac
  case $name in
    *fused) is_blind=$blind ;;
    *_per_condition) variant_of=exp/${name%_per_condition} ;;
    *_gmm) variant_of=exp/${name%_gmm} streams=gmm ;;
  esac
  if [ "$name" != "$1" ]; then suffix=_phones; fi
  graph_lang=$lang$suffix graph=exp/graph/${hmm#exp/}$suffix
  speakers=exp/speakers/${hmm#exp/}$suffix shares=exp/shares/${model#exp/}$suffix
  if [ "$1" = cross_fused ] && has_own_words; then speakers=; fi
}
