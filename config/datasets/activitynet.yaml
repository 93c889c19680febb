# What `dataset.name: activitynet` stands for. The two validation files annotate the same videos independently.
captions:
  - https://cs.stanford.edu/people/ranjaykrishna/densevid/captions.zip#train.json
  - https://cs.stanford.edu/people/ranjaykrishna/densevid/captions.zip#val_1.json
  - https://cs.stanford.edu/people/ranjaykrishna/densevid/captions.zip#val_2.json
