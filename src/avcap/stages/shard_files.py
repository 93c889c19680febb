"""Bringing one shard's store up to date, with nothing lost when the data set grows or shrinks."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avcap.formats.resumable import Compute, Reuse, merge, parts_folder, readable_stores, update_store
from avcap.formats.store import Store
from avcap.plan.data import bucket

log = logging.getLogger(__name__)


def update_shard(
    path: Path, settings: Mapping[str, Any], identities: Mapping[str, str], compute: Compute, reuse: Reuse
) -> None:
    # If the data set has grown or shrunk, the number of shards may have changed. Clips are reused from the old ones.
    index, count = _place(path)
    begun = (path.with_name(folder.name[1:].removesuffix(".parts")) for folder in path.parent.glob(".*of*.h5.parts"))
    outdated = sorted(shard for shard in {*begun, *path.parent.glob("[0-9]*of*.h5")} if _place(shard)[1] != count)
    overlapping = [shard for shard in outdated if (_place(shard)[0] - index) % min(count, _place(shard)[1]) == 0]
    earlier = [file for shard in [*overlapping, path] for file in [*parts_folder(shard).glob("*.h5"), shard]]

    # The old store stays until the clips that the new one lacks have been copied to a spare file.
    new, spare = parts_folder(path) / "new", parts_folder(path) / "spare.h5"
    computed = update_store(new, settings, identities, compute, earlier, reuse, parts_folder(path))
    log.info("Computed %d clips and reused %d", computed, len(identities) - computed)
    with Store(new) as store:
        usable = {clip_id for clip_id in store if store[clip_id].attrs["status"] != "lost"}
    # A clip that has left the data set, or is lost now, may only be on a drive that is unplugged.
    unused = {
        clip_id: file
        for file, store in readable_stores(earlier, settings)
        for clip_id in store.keys() - usable
        if bucket(clip_id, count) == index - 1 and store[clip_id].attrs["status"] == "ok"
    }
    if unused:
        merge(spare, settings, unused, {})
    new.replace(path)
    for part in parts_folder(path).iterdir():
        if not (unused and part == spare):
            part.unlink()
    if not unused:
        parts_folder(path).rmdir()
    if len(list(path.parent.glob(f"[0-9]*of{count}.h5"))) == count:
        for shard in outdated:
            discard(shard)


def discard(shard: Path) -> None:
    shard.unlink(missing_ok=True)
    shutil.rmtree(parts_folder(shard), ignore_errors=True)


def _place(shard: Path) -> tuple[int, int]:
    index, count = shard.stem.split("of")
    return int(index), int(count)
