"""Lexicons, grammars and decoding graphs."""
