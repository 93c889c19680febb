"""From a model to n-best lists, and from n-best lists to one caption."""
