from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.encoders.catalog import encoder_from_features
from avcap.stages.job import hardware, job, shard_sources
from avcap.stages.shards import write_features

with job(snakemake) as key:
    encoder = encoder_from_features(key["features"])
    write_features(
        Path(snakemake.output[0]),
        shard_sources(snakemake),
        Path(snakemake.input.media),
        Path(snakemake.input.reported),
        encoder,
        hardware(snakemake, key),
    )
