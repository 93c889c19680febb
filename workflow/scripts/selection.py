from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.coverage import read_statuses, select_clips
from avcap.stages.download import check_fetched_clips
from avcap.stages.job import job, paths

with job(snakemake) as key:
    check_fetched_clips(snakemake.params.dataset.value.clips, paths(snakemake.params.compared.value))
    select_clips(
        snakemake.params.dataset.value,
        read_statuses(paths(snakemake.input.frames), paths(snakemake.input.audio)),
        key["leave_out_silent"],
        Path(snakemake.output.selection),
        Path(snakemake.output.table),
    )
