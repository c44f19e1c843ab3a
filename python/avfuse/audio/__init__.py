"""Noise mixing and audio front ends."""
