"""Readers and writers for users' annotation files, system outputs and avcap's own stores."""
