"""Combining streams: fixed and blind weights, search, and late rules."""
