"""A data set as the workflow sees it: clips in shards, with digests that say when they change."""

import re
import zlib
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from avcap.core.clips import Clip, Dataset, Source
from avcap.core.fingerprints import Fingerprints, identity
from avcap.core.keys import as_key, digest
from avcap.core.locations import is_url
from avcap.datasets.demo import demo_dataset
from avcap.datasets.load import load_with_all_clips
from avcap.download.attempts import retry_round
from avcap.records.folders import claim_folder
from avcap.settings.dataset import DatasetSettings, DownloadSettings

CLIPS_PER_SHARD = 512
MAX_SHARDS = 256


def shard_names(clips: int) -> list[str]:
    """Their number is a power of two, so it seldom changes. When it doubles, each old shard splits into two."""
    count = min(MAX_SHARDS, 1 << (max(0, clips - 1) // CLIPS_PER_SHARD).bit_length())
    return [f"{index}of{count}" for index in range(1, count + 1)]


def bucket(text: str, count: int) -> int:
    return zlib.crc32(text.encode()) % count


def dataset_name(settings: DatasetSettings) -> str:
    """By default, the name of the folder that holds the clips."""
    if settings.name or not settings.captions:
        return settings.name or "demo"
    name = re.sub(r"[^\w.+-]+", "-", _folder_of(settings).absolute().name).strip(".+-")
    return name if name not in ("", "demo") else "data"


def _folder_of(settings: DatasetSettings) -> Path:
    path = Path(settings.clips or settings.captions[0])
    return path if path.is_dir() else path.parent


class Download(NamedTuple):
    source: Source
    modality: str
    is_needed: bool  # false if this experiment leaves the clip out


class DataPlan:
    def __init__(
        self, name: str, settings: DatasetSettings, demo_folder: Path | None = None, results: Path | None = None
    ) -> None:
        """If `results` already has a folder `name` for other data, and the user gave no name, another is chosen."""
        self.name, self.settings, self.demo_folder = name, settings, demo_folder
        self._retry_rounds: dict[str, int] = {}
        demo = demo_dataset(demo_folder) if demo_folder else None
        # Experiments share media and features, so `clips` includes those that this one leaves out.
        self.dataset, self.clips = (demo, demo.clips) if demo else load_with_all_clips(settings)
        if results and settings.captions and not settings.name:
            self.name = claim_folder(results, name, _folder_of(settings), self.dataset)
        names = shard_names(len(self.clips))
        self.shards: dict[str, list[Clip]] = {shard: [] for shard in names}
        for clip in sorted(self.clips, key=lambda clip: clip.id):
            self.shards[names[bucket(clip.id, len(names))]].append(clip)

    @cached_property
    def shard_digests(self) -> dict[str, dict[str, str]]:
        """For "video" and "audio", the digest of each shard's sources."""
        # The demo's files do not exist yet when it is first planned. They are the output of a rule instead.
        with Fingerprints(f"{self.name} clips") as known:
            describe = repr if self.demo_folder else cache(known.of_source)
            return {
                modality: {
                    shard: digest([(clip.id, describe(getattr(clip, modality))) for clip in clips])
                    for shard, clips in self.shards.items()
                }
                for modality in ("video", "audio")
            }

    def receipts(self, modality: str) -> list[str]:
        """The names of the download jobs that the clips' pictures, or their sound, wait for."""
        kinds = self._source_kinds[modality]
        return [*(["archive"] if "archive" in kinds else []), *(sorted(self.downloads) if "url" in kinds else [])]

    @cached_property
    def _source_kinds(self) -> dict[str, set[str]]:
        return {modality: {getattr(clip, modality).kind for clip in self.clips} for modality in ("video", "audio")}

    @property
    def test_clips(self) -> Dataset:
        return replace(self.dataset, clips=[clip for clip in self.dataset.clips if clip.split == "test"])

    @property
    def held_out_videos(self) -> dict[str, Source]:
        return {clip.id: clip.video for clip in self.dataset.clips if clip.split != "train"}

    @cached_property
    def archived(self) -> list[Source]:
        sources = (source for clips in self.shards.values() for clip in clips for source in (clip.video, clip.audio))
        return list(dict.fromkeys(source for source in sources if source.kind == "archive"))

    @property
    def archive_key(self) -> str:
        location = str(self.settings.media)
        archive = location if is_url(location) else identity(Source(str(Path(location).expanduser())))
        return as_key(archive=archive, sha256=self.settings.media_sha256, sources=digest(self.archived))

    @cached_property
    def downloads(self) -> dict[str, list[Download]]:
        """Sharded by URL, so that the clips of one source video are in one job."""
        in_use = {clip.id for clip in self.dataset.clips}
        wanted = [
            Download(source, modality, clip.id in in_use)
            for clips in self.shards.values()
            for clip in clips
            for modality, source in (("video", clip.video), ("audio", clip.audio))
            if source.kind == "url"
        ]
        names = shard_names(len({download.source.location for download in wanted}))
        shards: dict[str, list[Download]] = {}
        for download in wanted:
            shards.setdefault(names[bucket(download.source.location, len(names))], []).append(download)
        return shards

    def download_key(self, shard: str, receipt: Path, settings: DownloadSettings) -> str:
        """Changes with the cookies and the attempt, since those may recover clips that `receipt` lists as lost."""
        wanted = [(download.source, download.modality) for download in self.downloads[shard]]
        # Snakemake asks several times, also after the job has replaced the receipt, and must get the same answer.
        if shard not in self._retry_rounds:
            self._retry_rounds[shard] = retry_round(receipt, (source for source, _ in wanted), settings)
        count = self._retry_rounds[shard]
        return as_key(sources=digest(wanted), cookies=settings.cookies, **({"retry_round": count} if count else {}))

    @cached_property
    def selection_key(self) -> str:
        clips = sorted((clip.id, clip.split) for clip in self.dataset.clips)
        contents = digest([clips, self.dataset.captions, self.dataset.left_out])
        return as_key(version=1, contents=contents, leave_out_silent=self.settings.leave_out_silent)
