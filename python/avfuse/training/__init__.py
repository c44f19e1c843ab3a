"""Training audio and visual streams, and their blind weights."""
