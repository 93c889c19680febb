"""Basic types and helpers. Nothing here imports another avcap package."""
