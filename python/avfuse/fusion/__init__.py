"""Combining streams: fixed and blind weights, and late rules."""
