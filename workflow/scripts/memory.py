from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.job import hardware, job, paths
from avcap.stages.memory import write_memory

with job(snakemake) as key:
    files = zip(paths(snakemake.output.nbest), paths(snakemake.output.captions), strict=True)
    write_memory(
        dict(zip(("val", "test"), files, strict=True)),
        Path(snakemake.output.model[0]).parent,
        Path(snakemake.input.selection),
        paths(snakemake.input.features),
        Path(snakemake.input.texts),
        paths(snakemake.input.vectors),
        key,
        hardware(snakemake, key),
    )
