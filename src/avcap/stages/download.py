"""The download stage."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from avcap.core.clips import Clip, Source
from avcap.datasets.duplicates import check_no_clip_is_in_two_splits
from avcap.download.archives import DamagedArchive, unpack_archive
from avcap.download.files import read_file
from avcap.download.receipts import read_receipts
from avcap.download.videos import download_sources
from avcap.plan.data import Download
from avcap.settings.dataset import DatasetSettings, DownloadSettings


def download(
    downloads: Sequence[Download], folder: Path, receipt: Path, settings: DownloadSettings, retry_round: int = 0
) -> None:
    """Other experiments share the media, so clips that this one leaves out are fetched too, though they may fail."""
    videos, sounds = ([own.source for own in downloads if own.modality == modality] for modality in ("video", "audio"))
    unneeded = {own.source.location for own in downloads} - {own.source.location for own in downloads if own.is_needed}
    download_sources(videos, sounds, folder, receipt, settings, unneeded, retry_round)


def unpack(
    dataset: DatasetSettings,
    sources: Sequence[Source],
    folder: Path,
    receipt: Path,
    settings: DownloadSettings,
) -> None:
    read = partial(unpack_archive, sources=sources, folder=folder, receipt=receipt)
    read_file(str(dataset.media), read, DamagedArchive, dataset.media_sha256, folder, settings)


def check_fetched_clips(clips: Sequence[Clip], receipts: Sequence[Path]) -> None:
    """Looks for identical clips in two splits. Planning has done so for local files, but could not for fetched ones."""
    files = {source: copy for source, copy in read_receipts(receipts).items() if isinstance(copy, Source)}
    if files:
        check_no_clip_is_in_two_splits(
            replace(clip, video=files.get(clip.video, clip.video), audio=files.get(clip.audio, clip.audio))
            for clip in clips
        )
