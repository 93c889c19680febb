"""Leaves that import nothing of ours from outside this package."""
