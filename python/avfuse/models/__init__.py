"""Streams: everything that turns an utterance into per-pdf log-likelihoods."""
