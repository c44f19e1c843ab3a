"""Finding, installing and running Kaldi's programs."""
