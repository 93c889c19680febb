# What `dataset.name: clotho` stands for: version 2.1. Unpack its 7z archives yourself, and set `media` to the folder.
captions:
  - https://zenodo.org/record/4783391/files/clotho_captions_development.csv?download=1
  - https://zenodo.org/record/4783391/files/clotho_captions_validation.csv?download=1
  - https://zenodo.org/record/4783391/files/clotho_captions_evaluation.csv?download=1
leave_out: [FREEZER_DOOR_OPEN_CLOSE.wav]  # this name is in both the development and the validation file
