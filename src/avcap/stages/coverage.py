"""The status of each clip's pictures and sound, and the choice of clips that follows from it."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from avcap.core.atomic import write_text
from avcap.core.clips import SPLITS, Dataset
from avcap.core.errors import UserError
from avcap.formats.spreadsheet import write_csv
from avcap.formats.store import Store


@dataclass(frozen=True)
class ClipStatus:
    video: str  # ok, absent or lost
    sound: str  # the same, or silent for a track of zeros
    reason: str

    @property
    def is_usable(self) -> bool:
        return self.video == "ok" or (self.video == "absent" and self.sound in ("ok", "silent"))


def read_statuses(frames: Sequence[Path], audio: Sequence[Path]) -> dict[str, ClipStatus]:
    statuses = {}
    with Store(*frames) as pictures, Store(*audio) as sounds:
        for clip_id in sorted(pictures):
            video, sound = dict(pictures[clip_id].attrs), dict(sounds[clip_id].attrs)
            reasons = dict.fromkeys(facts["reason"] for facts in (video, sound) if "reason" in facts)
            for modality, facts in (("video", video), ("sound", sound)):
                if damaged := facts.get("damaged"):
                    reasons[f"skipped {damaged} damaged {modality} packet{'s' * (int(damaged) > 1)}"] = None
            heard = "silent" if sound.get("silent") else sound["status"]
            statuses[clip_id] = ClipStatus(video["status"], heard, "; ".join(reasons))
    return statuses


def check_losses(statuses: dict[str, ClipStatus], max_video_loss: float, max_sound_loss: float, path: Path) -> None:
    """Write the statuses, unless so much is lost that the run should stop."""
    for modality, limit in (("video", max_video_loss), ("sound", max_sound_loss)):
        lost = {i: status.reason for i, status in statuses.items() if getattr(status, modality) == "lost"}
        if lost:
            examples = "; ".join(f"{i}: {reason}" for i, reason in list(lost.items())[:3])
            summary = f"The {modality} of {len(lost)} of {len(statuses)} clips is lost ({examples})."
            if len(lost) > limit * len(statuses):
                raise UserError(f"{summary} To go on regardless, raise dataset.max_{modality}_loss from {limit}.")
            print(f"avcap: {summary} See {path}.", file=sys.__stderr__)
    write_csv(path, ["id", "video", "sound", "reason"], ({"id": i, **asdict(s)} for i, s in statuses.items()))


def select_clips(
    dataset: Dataset, statuses: dict[str, ClipStatus], leave_out_silent: bool, selection: Path, table: Path
) -> None:
    """Every system of the experiment is trained and scored on these clips, whichever modalities it uses."""
    captions: dict[str, dict[str, list[str]]] = {split: {} for split in SPLITS}
    coverage: dict[str, Counter[str]] = {split: Counter() for split in SPLITS}
    rows: list[dict[str, Any]] = []
    for clip in sorted(dataset.clips, key=lambda clip: clip.id):
        status = statuses[clip.id]
        is_used = clip.video.kind == "none" or (status.is_usable and not (leave_out_silent and status.sound != "ok"))
        rows.append({"id": clip.id, "split": clip.split, "used": "yes" if is_used else "no", **asdict(status)})
        counts = {"video": status.video == "ok", "sound": status.sound == "ok", "used": is_used}
        coverage[clip.split].update(clips=1, **{name: int(counts[name]) for name in counts})
        if is_used:
            captions[clip.split][clip.id] = dataset.captions[clip.id]
    for split in SPLITS:
        if coverage[split] and not captions[split]:
            example = next(row for row in rows if row["split"] == split)
            cause = example["reason"] or "its sound is silence"
            raise UserError(f"No clip of the {split} split can be used. For example, {example['id']}: {cause}.")
    rows += [{"id": clip_id, "used": "no", "reason": reason} for clip_id, reason in sorted(dataset.left_out.items())]
    write_csv(table, ["id", "split", "used", "video", "sound", "reason"], rows)
    write_text(selection, json.dumps({"captions": captions, "coverage": coverage, "left_out": len(dataset.left_out)}))


def read_selection(path: Path) -> dict[str, dict[str, list[str]]]:
    """The captions of the clips in use, by split and by clip."""
    return json.loads(path.read_bytes())["captions"]
