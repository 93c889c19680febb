"""Decoding frames and sound from media files."""
