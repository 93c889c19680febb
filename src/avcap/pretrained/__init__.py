"""Pretrained vision-language models, which caption with no training here."""
