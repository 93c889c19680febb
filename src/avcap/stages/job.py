"""What every job of the workflow does first."""

import gc
import json
import logging
import shutil
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from filelock import FileLock

from avcap.core.errors import UserError
from avcap.core.keys import digest
from avcap.kernels.host import tune_own_process
from avcap.kernels.memory import explaining_lack_of_memory
from avcap.plan.provenance import record_sources
from avcap.records.contents import Contents
from avcap.records.record import Record, dataset_folder
from avcap.settings.hardware import Hardware
from avcap.stages.sources import ShardSources


@contextmanager
def job(snakemake: Any) -> Iterator[dict[str, Any]]:
    """Sends output to the job's log, but a failure's cause to the terminal too. Gives the settings in `params.key`.

    The process ends at once if the result is up to date after all, as when an earlier job has remade the same content.
    """
    key = json.loads(snakemake.params.key)
    tune_own_process(key.get("precision", "auto") if snakemake.rule == "train_system" else "auto")
    # A job can outlive a run that was killed. Its successor waits for it, and then reuses what it did.
    with FileLock(Path(".snakemake/avcap/jobs", f"{digest(snakemake.log[0])}.lock")):
        record = record_of(snakemake)
        if record.begin():
            _discard_reusable(snakemake)
        if record.why_outdated() is None:
            gc.freeze()
            sys.exit()
        with _logged(snakemake):
            yield key
            record.write()


def record_of(snakemake: Any) -> Record:
    contents = Contents(dataset_folder(snakemake.output[0]))
    return Record(snakemake.rule, snakemake.params.key, snakemake.input, snakemake.output, contents)


def _discard_reusable(snakemake: Any) -> None:
    if kept := snakemake.params.get("kept"):
        shutil.rmtree(kept.value, ignore_errors=True)
    if snakemake.output[0].endswith(".h5"):
        from avcap.stages.shard_files import discard

        discard(Path(snakemake.output[0]))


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
            print(f"avcap: {error}", file=sys.stderr)  # first, since a full disk fails the log too
            traceback.print_exc(file=log)
            sys.exit(1)
        except Exception:
            traceback.print_exc(file=log)
            raise


def hardware(snakemake: Any, key: dict[str, Any]) -> Hardware:
    """The device and the threads are no part of the key, since they rerun nothing."""
    return Hardware(
        device=snakemake.resources.device,
        precision=key.get("precision", "auto"),
        threads=snakemake.threads,
        card_locks=Path(".snakemake/avcap/cards"),
    )


def paths(names: Iterable[str]) -> list[Path]:
    return [Path(name) for name in names]


def shard_sources(snakemake: Any) -> ShardSources:
    return ShardSources(snakemake.params.sources.value, paths(snakemake.input.receipts))
