# What `dataset.name: vatex-zh` stands for: VATEX's Chinese captions. The public test file has none.
captions:
  - https://eric-xw.github.io/vatex-website/data/vatex_training_v1.0.json
  - https://eric-xw.github.io/vatex-website/data/vatex_validation_v1.0.json
columns: {caption: chCap}
