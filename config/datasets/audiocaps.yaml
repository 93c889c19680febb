# What `dataset.name: audiocaps` stands for: version 1. The clips come from YouTube.
captions:
  - https://raw.githubusercontent.com/cdjkim/audiocaps/master/dataset/train.csv
  - https://raw.githubusercontent.com/cdjkim/audiocaps/master/dataset/val.csv
  - https://raw.githubusercontent.com/cdjkim/audiocaps/master/dataset/test.csv
