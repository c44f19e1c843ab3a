"""Corpus-independent steps. Each fills one output folder, which is its first argument."""
