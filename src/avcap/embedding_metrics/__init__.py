"""Metrics that compare the embeddings of a pretrained network. `metrics.catalog` imports them only when named."""
