"""A trained model folder, and recognition of whole recordings with it."""
