"""Files: text tables, Kaldi archives, data directories, media and HTK parameters."""
