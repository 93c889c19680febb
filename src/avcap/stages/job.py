"""What every job of the workflow does around its own work: locking, logging, and keeping its record."""

import gc
import json
import logging
import pickle
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from avcap.core.errors import UserError
from avcap.core.keys import digest
from avcap.core.progress import JobProgress, progress_file, report, reporting_to
from avcap.kernels.host import tune_own_process
from avcap.kernels.memory import explaining_lack_of_memory
from avcap.plan.provenance import record_sources
from avcap.records.contents import Contents
from avcap.records.record import Record, dataset_folder
from avcap.settings.hardware import Hardware
from avcap.stages.sources import ShardSources


class Job:
    """The `snakemake` object of a script, in our terms."""

    def __init__(self, snakemake: Any) -> None:
        self._snakemake = snakemake
        self.input, self.output, self.params = snakemake.input, snakemake.output, snakemake.params
        self.wildcards, self.threads = snakemake.wildcards, snakemake.threads
        self.key: dict[str, Any] = json.loads(self.params.key)  # the settings that decide its result
        self.path = Path(self.output[0])
        contents = Contents(dataset_folder(self.output[0]))
        self.record = Record(snakemake.rule, self.params.key, self.input, self.output, contents)
        self.is_forced = self.record.begin()

    @property
    def hardware(self) -> Hardware:
        """The device and the threads are no part of the key, so changing them reruns nothing."""
        return Hardware(
            device=self._snakemake.resources.device,
            precision=self.key.get("precision", "auto"),
            threads=self.threads,
            card_locks=Path(".snakemake/avcap/cards"),
        )

    @cached_property
    def sources(self) -> ShardSources:
        return ShardSources(self.params.sources.value, paths(self.input.receipts))

    def unpickled(self, param: str) -> Any:
        """A param from `pickled`, whose class may be in the user's working folder."""
        sys.path.append("")
        return pickle.loads(self.params[param].value)


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    """Sends output to the job's log, and a failure's cause to the terminal too.

    The process ends at once if the result is up to date after all, as when an earlier job has remade the same content.
    """
    # A job can outlive a run that was killed. Its successor waits for it, and then reuses what it did.
    with FileLock(Path(".snakemake/avcap/jobs", f"{digest(snakemake.log[0])}.lock")):
        job = Job(snakemake)
        tune_own_process(job.key["precision"] if "training" in job.key else "auto")
        if job.is_forced and job.path.suffix == ".h5":
            from avcap.stages.shard_files import discard

            discard(job.path)
        if job.record.why_outdated() is None:
            gc.freeze()
            sys.exit()
        with reporting_to(progress_file(snakemake.log[0])), _logged(snakemake):
            yield job
            job.record.write()


@contextmanager
def _logged(snakemake: Any) -> Iterator[None]:
    with Path(snakemake.log[0]).open("w", buffering=1, encoding="utf-8") as log:
        logging.basicConfig(stream=log, format="%(asctime)s %(message)s")
        logging.getLogger("avcap").setLevel(logging.INFO)
        started, start_up = time.monotonic(), time.process_time()
        try:
            with redirect_stdout(log), redirect_stderr(log), explaining_lack_of_memory():
                yield
            used = time.process_time() - start_up
            print(f"CPU time: {start_up:.3f} s to start, then {used:.3f} s; threads: {snakemake.threads}", file=log)
            print(f"Finished in {time.monotonic() - started:.3f} s", file=log)
            record_sources(snakemake.rule, snakemake.output[0])
            gc.freeze()  # or else Python, on its way out, spends half a second searching torch's objects for cycles
        except (UserError, OSError) as error:
            print(f"avcap: {error}", file=sys.stderr)  # before the log, which a full disk makes fail too
            report(JobProgress(error=str(error)))
            traceback.print_exc(file=log)
            sys.exit(1)
        except Exception:
            traceback.print_exc(file=log)
            raise


def paths(names: Iterable[str]) -> list[Path]:
    return [Path(name) for name in names]
