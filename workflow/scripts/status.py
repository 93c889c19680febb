import avcap.stages.start  # noqa: F401
from avcap.stages.coverage import check_losses, read_statuses
from avcap.stages.job import paths, running

with running(snakemake) as job:
    statuses = read_statuses(paths(job.input.frames), paths(job.input.audio))
    check_losses(statuses, job.key["max_video_loss"], job.key["max_sound_loss"], job.path)
