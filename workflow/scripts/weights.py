from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.encoders.catalog import encoder_from_features
from avcap.stages.job import job

with job(snakemake) as key:
    encoder_from_features(key["features"]).fetch()
    Path(snakemake.output[0]).touch()
