"""Building a data set (clips, captions and splits) from the user's settings and annotation files."""
