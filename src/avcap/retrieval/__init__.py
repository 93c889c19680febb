"""Captioning by retrieval: a clip gets the most similar captions from a collection of text."""
