from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import hardware, job, paths, record_of
from avcap.stages.train import train

with job(snakemake) as key:
    train(
        Path(snakemake.output.history).parent,
        Path(snakemake.input.selection),
        paths(snakemake.input.features),
        Path(snakemake.input.pretrained[0]).parent if snakemake.input.pretrained else None,
        Path(snakemake.input.texts) if snakemake.input.texts else None,
        dict(zip(snakemake.params.towers.value, paths(snakemake.input.vectors), strict=False)),
        key,
        record_of(snakemake).made_from,
        hardware(snakemake, key),
    )
