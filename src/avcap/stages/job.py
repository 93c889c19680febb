"""What every job of the workflow does first."""

import gc
import json
import logging
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from filelock import FileLock

from avcap.errors import UserError
from avcap.kernels.host import tune_own_process
from avcap.kernels.memory import explaining_lack_of_memory
from avcap.plan.keys import digest
from avcap.plan.provenance import record_sources
from avcap.settings.hardware import Hardware
from avcap.stages.sources import ShardSources


@contextmanager
def job(snakemake: Any) -> Iterator[dict[str, Any]]:
    """Sends output to the job's log, but a failure's cause to the terminal too. Gives the settings in `params.key`."""
    key = json.loads(snakemake.params.key)
    tune_own_process(key.get("precision", "auto") if snakemake.rule == "train_system" else "auto")
    # A job can outlive a run that was killed. Its successor waits for it, and then reuses what it did.
    turn = FileLock(Path(".snakemake/avcap/jobs", f"{digest(snakemake.log[0])}.lock"))
    with turn, Path(snakemake.log[0]).open("w", buffering=1, encoding="utf-8") as log:
        logging.basicConfig(stream=log, format="%(asctime)s %(message)s")
        logging.getLogger("avcap").setLevel(logging.INFO)
        started, start_up = time.monotonic(), time.process_time()
        try:
            with redirect_stdout(log), redirect_stderr(log), explaining_lack_of_memory():
                yield key
            used = time.process_time() - start_up
            print(f"CPU time: {start_up:.3f} s to start, then {used:.3f} s; threads: {snakemake.threads}", file=log)
            print(f"Finished in {time.monotonic() - started:.3f} s", file=log)
            kept = snakemake.params.get("kept")
            record_sources(snakemake.rule, list(snakemake.output), kept and kept.value)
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
