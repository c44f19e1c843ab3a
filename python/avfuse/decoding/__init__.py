"""Search, forced alignment and N-best lists, on the log-likelihoods of any system."""
