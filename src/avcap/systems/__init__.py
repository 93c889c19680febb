"""Everything that gives captions: one contract in `base.py`, and a file for each kind."""
