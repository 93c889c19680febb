"""The stage that takes in a system from outside, so that later stages meet only the data set's own ids."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from avcap.core.clips import Dataset
from avcap.formats.clip_names import ClipNames
from avcap.formats.outputs import write_nbest
from avcap.formats.system_outputs import SystemOutput
from avcap.metrics.scorer import check_ids
from avcap.stages.coverage import read_selection


def import_system(files: Sequence[Path], dataset: Dataset, selection: Path, outputs: Mapping[str, Path]) -> None:
    """Write the lists of each split's clips. As in `avcap score`, an id that the data set lacks is an error."""
    known = {clip.id for clip in dataset.clips} | dataset.left_out.keys()
    system = SystemOutput(files, ClipNames(known, dataset.other_names))
    check_ids(system, [clip for clip in system if clip in known], system.name)
    references = read_selection(selection)
    system.check_not_references(references["val"] | references["test"])
    for split, path in outputs.items():
        lists = [clip for clip in references[split] if clip in system]
        write_nbest(path, ((clip, system[clip]) for clip in lists))
