# avcap run --profile profiles/slurm
# Add your site's slurm_account and slurm_partition under default-resources.
executor: slurm
jobs: 64
latency-wait: 60
retries: 2 # each with more memory and time, and each resumes where the last one stopped
cores: 4096 # only so that no job's threads are cut down to the login node's cores
local-cores: 4

default-resources:
  mem_mb: 2000 * attempt
  runtime: 30 * attempt

set-threads:
  frames_shard: 4
  audio_shard: 4
  features_shard: 8
  embed_texts: 8
  train_system: 4
  generate_system: 4
  zero_shot_system: 8
  memory_system: 4
  generate_memory: 4
  tune_late: 4
  mbr_system: 4
  scores: 1

set-resources:
  frames_shard:
    mem_mb: 4000 * attempt
    runtime: 60 * attempt
  features_shard:
    mem_mb: 8000 * attempt
    runtime: 120 * attempt
  embed_texts:
    mem_mb: 8000 * attempt
    runtime: 120 * attempt
  train_system:
    mem_mb: (6000 + min(input.size_mb, 24000)) * attempt
    runtime: 240 * attempt
  generate_system:
    mem_mb: 6000 * attempt
    runtime: 60 * attempt
  served_system:
    runtime: 240 * attempt
  zero_shot_system:
    mem_mb: 8000 * attempt
    runtime: 240 * attempt
  memory_system: &retrieval
    mem_mb: 8000 * attempt
    runtime: 60 * attempt
  generate_memory: *retrieval
  scores:
    mem_mb: 8000 * attempt # only metrics that run a network need this much
  mbr_system: &mbr
    mem_mb: 8000 * attempt
    runtime: 60 * attempt
  tune_late: *mbr
