# What `dataset.name: vatex` stands for: the English captions. The clips come from YouTube.
captions:
  - https://eric-xw.github.io/vatex-website/data/vatex_training_v1.0.json
  - https://eric-xw.github.io/vatex-website/data/vatex_validation_v1.0.json
  - https://eric-xw.github.io/vatex-website/data/vatex_public_test_english_v1.1.json
