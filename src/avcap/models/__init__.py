"""The captioning networks, their vocabulary, and the folder in which a trained one is saved."""
