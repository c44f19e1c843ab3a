#!/usr/bin/env bash
# Trains a tiny left-biphone chain model with i-vectors, by Kaldi's programs alone, in the current folder.
# It needs wav.scp, phones, conf/mfcc_hires.conf and data/lang_chain, and lays its results out as a release does.
set -euo pipefail
lang=data/lang_chain
extractor=exp/nnet3/extractor
gmm=exp/chain/tree
net=exp/chain/tdnn
mkdir -p $extractor $gmm $net

compute-mfcc-feats --dither=0 --config=conf/mfcc_hires.conf scp:wav.scp ark:feats
awk '{ print $1, $1 }' wav.scp >spk2utt

# The extractor.
echo "--left-context=1 --right-context=1" >$extractor/splice_opts
echo "--global-frames=100" >$extractor/online_cmvn.conf
compute-cmvn-stats ark:feats $extractor/global_cmvn.stats
splice-feats --left-context=1 --right-context=1 ark:feats ark:spliced
est-pca --dim=10 --normalize-mean=true --normalize-variance=true ark:spliced $extractor/final.mat
transform-feats $extractor/final.mat ark:spliced ark:projected
gmm-global-init-from-feats --num-gauss=8 --num-iters=4 --num-threads=1 ark:projected $extractor/final.dubm
gmm-global-to-fgmm $extractor/final.dubm - | ivector-extractor-init --ivector-dim=4 --use-weights=false - 0.ie
gmm-global-get-post --n=5 $extractor/final.dubm ark:projected ark:posteriors
ivector-extractor-acc-stats --num-threads=1 0.ie ark:projected ark:posteriors ie.acc
ivector-extractor-est --num-threads=1 0.ie ie.acc $extractor/final.ie
tr ' ' '\n' <$extractor/splice_opts >splice.conf
printf -- '--%s\n' splice-config=splice.conf cmvn-config=$extractor/online_cmvn.conf lda-matrix=$extractor/final.mat \
  global-cmvn-stats=$extractor/global_cmvn.stats diag-ubm=$extractor/final.dubm \
  ivector-extractor=$extractor/final.ie >ivector.conf
ivector-extract-online2 --config=ivector.conf ark:spk2utt ark:feats ark:ivectors

# The tree, from the alignments in `phones`, which are at a third of the frame rate.
subsample-feats --n=3 ark:feats ark:slow
gmm-init-mono --shared-phones=$lang/phones/sets.int $lang/topo 13 mono.mdl mono.tree
show-transitions $lang/phones.txt mono.mdl | awk '
  NR == FNR { if ($1 == "Transition-state") phone = $5; else id[phone, $0 ~ /self-loop/] = $3; next }
  { printf "%s", $1; for (n = 2; n < NF; n += 2) for (t = 0; t < $(n + 1); t++) printf " %d", id[$n, (t > 0)]; print "" }
' - phones >mono.ali
acc-tree-stats --context-width=2 --central-position=1 mono.mdl ark:slow ark:mono.ali tree.acc
compile-questions --context-width=2 --central-position=1 $lang/topo $lang/phones/sets.int questions
build-tree --context-width=2 --central-position=1 --max-leaves=70 --thresh=20 --cluster-thresh=0 \
  tree.acc $lang/phones/roots.int questions $lang/topo $net/tree
gmm-init-model $net/tree tree.acc $lang/topo $gmm/final.mdl

# The network.
pdfs=$(tree-info $net/tree | awk '$1 == "num-pdfs" { print $2 }')
cat >network <<END
input-node name=input dim=13
input-node name=ivector dim=4
component name=norm type=BatchNormComponent dim=43
component-node name=norm component=norm input=Append(Offset(input,-2),input,Offset(input,2),ReplaceIndex(ivector,t,0))
component name=hidden type=NaturalGradientAffineComponent input-dim=43 output-dim=64 max-change=0.75
component-node name=hidden component=hidden input=norm
component name=relu type=RectifiedLinearComponent dim=64
component-node name=relu component=relu input=hidden
component name=last type=NaturalGradientAffineComponent input-dim=64 output-dim=$pdfs max-change=1.5 param-stddev=0
component-node name=last component=last input=relu
output-node name=output input=last
END
ali-to-phones mono.mdl ark:mono.ali ark:- | chain-est-phone-lm --ngram-order=2 --no-prune-ngram-order=2 ark:- phone_lm.fst
chain-make-den-fst $net/tree $gmm/final.mdl phone_lm.fst den.fst normalisation.fst
ali-to-phones --write-lengths=true mono.mdl ark:mono.ali ark:- |
  chain-get-supervision --left-tolerance=1 --right-tolerance=1 $net/tree $gmm/final.mdl ark:- ark:supervision
nnet3-chain-get-egs --left-context=3 --right-context=3 --num-frames=60 --frame-subsampling-factor=3 \
  --online-ivectors=ark:ivectors --online-ivector-period=10 normalisation.fst ark:feats ark:supervision ark:egs
nnet3-init network 0.raw
for _ in $(seq 20); do cat egs; done | nnet3-chain-merge-egs --minibatch-size=8 ark:- ark:- |
  nnet3-chain-train --use-gpu=no --l2-regularize=0.001 "nnet3-copy --learning-rate=0.005 0.raw - |" den.fst ark:- 1.raw
nnet3-am-init $gmm/final.mdl 1.raw $net/final.mdl
echo 3 >$net/frame_subsampling_factor
echo "--norm-means=false --norm-vars=false" >$net/cmvn_opts
