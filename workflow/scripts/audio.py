from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import job, shard_sources
from avcap.stages.shards import write_audio

with job(snakemake) as key:
    write_audio(
        Path(snakemake.output[0]),
        shard_sources(snakemake),
        rate_hz=int(snakemake.wildcards.rate),
        channel=snakemake.wildcards.channel,
        version=key["version"],
        threads=snakemake.threads,
    )
