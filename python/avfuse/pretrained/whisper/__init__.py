"""Whisper (Radford et al. 2023), without `transformers`: that takes seconds to load, and insists on 30 s of sound."""
