"""Data directories' sound and features: making them, and reading them back as observations."""
