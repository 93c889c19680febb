from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import job, shard_sources
from avcap.stages.shards import write_frames

with job(snakemake) as key:
    write_frames(
        Path(snakemake.output[0]),
        shard_sources(snakemake),
        keep_all=snakemake.wildcards.pictures == "all",
        version=key["version"],
        threads=snakemake.threads,
    )
