from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.coverage import read_statuses, select_clips
from avcap.stages.download import check_fetched_clips
from avcap.stages.job import paths, running

with running(snakemake) as job:
    if not job.params.is_published.value:  # a published split keeps its faults, so that its scores compare
        check_fetched_clips(job.params.dataset.value.clips, paths(job.params.receipts.value))
    select_clips(
        job.params.dataset.value,
        read_statuses(paths(job.input.frames), paths(job.input.audio)),
        job.key["leave_out_silent"],
        Path(job.output.selection),
        Path(job.output.table),
    )
