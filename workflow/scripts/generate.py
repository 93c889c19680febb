from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.settings.captioner import SearchSettings
from avcap.stages.generate import write_lists
from avcap.stages.job import hardware, job, paths

with job(snakemake) as key:
    output = snakemake.output
    files = zip(paths(output.nbest), paths(output.captions), paths(output.attention), strict=True)
    write_lists(
        dict(zip(("val", "test"), files, strict=True)),
        Path(snakemake.input.model[0]).parent,
        Path(snakemake.input.selection),
        paths(snakemake.input.features),
        (paths(snakemake.input.frames), paths(snakemake.input.audio)),
        SearchSettings(**key["search"]),
        hardware(snakemake, key),
    )
