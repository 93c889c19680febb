from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.encoders.catalog import encoder_from_features
from avcap.stages.job import running
from avcap.stages.shards import write_features

with running(snakemake) as job:
    encoder = encoder_from_features(job.key["features"])
    write_features(job.path, job.sources, Path(job.input.media), Path(job.input.reported), encoder, job.hardware)
