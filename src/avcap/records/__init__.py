"""Records of what each result was made from. They decide what is rerun, by content and never by file times."""
