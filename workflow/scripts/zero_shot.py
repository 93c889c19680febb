from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.captioning.smolvlm import SmolVlm
from avcap.core.keys import digest
from avcap.stages.job import hardware, job, paths, shard_sources
from avcap.stages.zero_shot import write_zero_shot

with job(snakemake) as key:
    files = zip(paths(snakemake.output.nbest), paths(snakemake.output.captions), strict=True)
    write_zero_shot(
        dict(zip(("val", "test"), files, strict=True)),
        SmolVlm(key["features"]["weights"]),
        Path(snakemake.input.selection),
        shard_sources(snakemake),
        paths(snakemake.input.frames),
        snakemake.params.kept.value / f"{digest(snakemake.output[0])}.journal",
        hardware(snakemake, key),
    )
