# The demo's 120 clips need only a small model. These apply when no data set is named, and your own settings override them.
model: {projection: 128, cells: 128, embedding: 64, attention: 64}
