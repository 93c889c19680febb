from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.stages.coverage import check_losses, read_statuses
from avcap.stages.job import job, paths

with job(snakemake) as key:
    statuses = read_statuses(paths(snakemake.input.frames), paths(snakemake.input.audio))
    check_losses(statuses, key["max_video_loss"], key["max_sound_loss"], Path(snakemake.output[0]))
