# Our rules rerun by their records, and not by file times or by Snakemake's metadata. Rules that a user adds are left to
# Snakemake. It has no hook for this, so four of its methods are wrapped, and tests/workflow/test_records.py guards them.

import atexit
from functools import cache, cached_property, wraps

from snakemake.dag import DAG
from snakemake.jobs import Job, Reason

from avcap.records.contents import Contents
from avcap.records.record import Record, dataset_folder

RECORDED_RULES = {own.name for own in workflow.rules if own.output}
contents_of = cache(Contents)


def is_recorded(job):
    return not job.is_group() and job.rule.name in RECORDED_RULES


def record_of(job):
    return Record(job.rule.name, job.params.key, job.input, job.output, contents_of(dataset_folder(job.output[0])))


class RecordedReason(Reason):
    """Whether a job must run. Its record is read last, only if no earlier job has to run."""

    # Snakemake sets these from its own metadata, which we ignore.
    params_changed = input_changed = code_changed = software_stack_changed = no_metadata = outdated_metadata = property(
        lambda _: False, lambda *_: None
    )

    def __init__(self, job):
        super().__init__()
        self.job = job

    @cached_property
    def outdated(self):
        return record_of(self.job).why_outdated()

    def __bool__(self):
        return not self.finished and bool(self.forced or self.missing_output or self.updated_input_run or self.outdated)

    def get_names(self):
        self.updated_input.clear()
        yield from list(super().get_names()) or filter(None, [self.outdated])

    def __str__(self):
        self.updated_input.clear()
        return super().__str__() or self.outdated or ""


def wrapping(kind):
    """Replaces the method of that name. The replacement gets the original as its first argument."""

    def replace(function):
        original = getattr(kind, function.__name__)
        original = getattr(original, "__wrapped__", original)
        setattr(kind, function.__name__, wraps(original)(lambda *given, **named: function(original, *given, **named)))

    return replace


@wrapping(DAG)
def reason(original, dag, job):
    if is_recorded(job) and not isinstance(dag._reason.get(job), RecordedReason):
        dag._reason[job] = RecordedReason(job)
    return original(dag, job)


@wrapping(DAG)
async def incomplete_files(original, dag):
    """Our outputs are never half-written, and their records tell whether a killed job replaced any."""
    ours = {file for job in dag.jobs if is_recorded(job) for file in job.output}
    return [file for file in await original(dag) if file not in ours]


# A result stays in place until its replacement is whole. Jobs write each file under another name first.
@wrapping(Job)
async def remove_existing_output(original, job):
    if not is_recorded(job):
        await original(job)


@wrapping(Job)
async def cleanup(original, job, *given, **named):
    if not is_recorded(job):
        await original(job, *given, **named)


def pass_on_forced_jobs():
    """A job cannot see `--forcerun`, since on a cluster every job is started as forced."""
    for job in workflow.dag.needrun_jobs():
        if is_recorded(job) and workflow.dag.reason(job).forced:
            record_of(job).force()


for name in plan.datasets:
    atexit.register(contents_of(Path("results", name)).save)
