# Today's encoders, a caption memory, and a decoder that also learns from captions without videos.
experiment: modern

# More captions in your clips' style help most of all. Name files, or msrvtt or msvd for their training captions:
# texts: {captions: more-captions.csv}

encoders:
  siglip2: {max_vectors: 8, pool: mean}
  whisper: {frames_per_vector: 5, layer: blstm}

systems:
  - memory
  - encoders: [siglip2]
    pretrain_on_texts: &on_texts
      max_epochs: 4
      batch_clips: 64
      learning_rate: 0.004
      weight_decay: 0.05
      min_word_count: 10
  - encoders: [siglip2, whisper]
    pretrain_on_texts: *on_texts
  - name: modern
    late: [siglip2, siglip2+whisper, memory]
    weights: [1, 1, 10]
    screen: 0.3

model:
  cells: 256
  embedding: 128
  attention: 128
  dropout: 0.1

training:
  label_smoothing: 0

mbr:
  utilities: [cider]
  scale: 0.5
