"""HTK-style counts, word error rates and lattice scoring."""
