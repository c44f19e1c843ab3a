"""One module per corpus, each of which lists utterances and splits."""
