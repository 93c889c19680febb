"""Captions from a collection of text, found by their similarity to a clip."""
