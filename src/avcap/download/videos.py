"""Downloading clips from URLs. A source video is fetched once for all its clips, and only if one of them is missing."""

import logging
import shutil
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.download.attempts import attempt_id
from avcap.download.cutting import SourceVideo
from avcap.download.failures import Failure, Forbidden, Gone, TryLater, UnknownRefusal
from avcap.download.names import file_name
from avcap.download.rate_limit import RateLimiter
from avcap.download.receipts import Fetched, read_receipts, write_receipt
from avcap.download.sites import fetch_video
from avcap.settings.dataset import DownloadSettings

MAX_FAILURES_IN_A_ROW = 5  # so many suggest a fault in yt-dlp or the network, not in the videos

log = logging.getLogger(__name__)


def download_sources(
    videos: Iterable[Source],
    sounds: Iterable[Source],
    folder: Path,
    receipt: Path,
    settings: DownloadSettings,
    unneeded_urls: Container[str] = (),
    retry_round: int = 0,
) -> None:
    """Fetch the sources of kind "url" into `folder`, which parallel jobs may share.

    The receipt is written only once every source is either downloaded or lost. An unexplained failure stops the job
    once, so that the user can fix the cause. On the next run, sources that still fail are counted as lost.
    """
    by_url: dict[str, dict[Source, bool]] = {}  # whether each span's pictures are needed
    for sources, pictures in ((sounds, False), (videos, True)):
        for source in sources:
            if source.kind == "url":
                by_url.setdefault(source.location, {})[source] = pictures
    stopped = folder / ".state" / f"{file_name(receipt.name, receipt.name)}.stopped"
    may_stop, attempt = not stopped.exists(), attempt_id(settings)
    outcomes: dict[Source, Fetched] = {}
    unexplained: list[str] = []
    in_a_row = 0
    for url, spans in by_url.items():
        download = _Download(url, spans, folder, settings, attempt)
        try:
            outcomes |= download.run()
            in_a_row = 0
        except TryLater as failure:
            raise UserError(
                f"Stopped at {url} after {settings.retries + 1} tries: {failure}. Nothing is lost: run again later. "
                "If the site limits you, lower download.videos_per_minute or set download.cookies."
            ) from failure
        except Failure as failure:
            log.info("%s failed: %s", url, failure)
            reason = f"not downloaded (to try again, raise download.attempt): {failure}"
            outcomes |= dict.fromkeys(spans, reason) | download.recorded()
            if may_stop and url not in unneeded_urls and not isinstance(failure, Forbidden):
                in_a_row += 1
                if in_a_row == MAX_FAILURES_IN_A_ROW or not isinstance(failure, UnknownRefusal):
                    unexplained.append(f"{url}: {failure}")
                if in_a_row == MAX_FAILURES_IN_A_ROW:
                    break
        except OSError as error:
            raise UserError(f"Cannot store {url} in {folder}: {error}.") from error
    if unexplained:
        stopped.touch()
        raise UserError(
            f"{max(len(unexplained), in_a_row)} video(s) failed without being known to be gone, such as "
            f"{unexplained[0]}. Update yt-dlp if you can, and run again. Those that still fail then count as lost."
        )
    write_receipt(receipt, outcomes, attempt, retry_round)
    stopped.unlink(missing_ok=True)


class _Download:
    """Fetches and cuts one source video. Each finished span gets a small record, so that a rerun can skip it."""

    def __init__(
        self, url: str, spans: dict[Source, bool], folder: Path, settings: DownloadSettings, attempt: str | None
    ) -> None:
        self._url, self._spans, self._folder, self._settings = url, spans, folder, settings
        self._attempt, self._state = attempt, folder / ".state"
        self._work = self._state / file_name(url[-20:], url)

    def run(self) -> dict[Source, Fetched]:
        self._state.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self._work}.lock"):
            known = self.recorded()
            if missing := [span for span in self._spans if span not in known]:
                known |= self._fetch(missing)
            shutil.rmtree(self._work, ignore_errors=True)
        return known

    def recorded(self) -> dict[Source, Fetched]:
        return {span: outcome for span in self._spans if (outcome := self._read_record(span))}

    def _name(self, span: Source, pictures: bool) -> str:
        return file_name(self._url[-20:], self._url, float(span.start or 0), float(span.end or 0), pictures)

    def _record_path(self, span: Source, pictures: bool) -> Path:
        return self._state / f"{self._name(span, pictures)}.json"

    def _gone_record_path(self, span: Source) -> Path:
        """Each attempt id has its own record, because other cookies may give access to the video."""
        return self._state / f"{file_name('gone', self._name(span, False), self._attempt)}.json"

    def _read_record(self, span: Source) -> Fetched | None:
        records = (
            self._record_path(span, self._spans[span]),
            self._record_path(span, True),
            self._gone_record_path(span),
        )
        for record in filter(Path.exists, records):
            [outcome] = read_receipts([record]).values()
            if isinstance(outcome, str):
                return outcome
            if (path := self._folder / Path(outcome.location).name).exists():
                return replace(outcome, location=str(path))
        return None

    def _fetch(self, spans: list[Source]) -> dict[Source, Fetched]:
        if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
            raise UserError("Downloading clips needs the programs ffmpeg and ffprobe. Install ffmpeg.")
        try:
            path = fetch_with_retries(
                self._url, self._work, self._state, any(map(self._spans.get, spans)), self._settings
            )
        except Gone as gone:
            log.info("%s is gone: %s", self._url, gone)
            return {span: self._write_record(span, f"gone from its site: {gone}") for span in spans}
        try:
            video = SourceVideo(path)
        except Failure:
            path.unlink()  # otherwise yt-dlp would treat it as finished on the next try
            raise
        targets = {span: self._folder / self._name(span, self._spans[span]) for span in spans}
        return {span: self._write_record(span, video.cut(span, self._spans[span], targets[span])) for span in spans}

    def _write_record(self, span: Source, outcome: Fetched) -> Fetched:
        record = (
            self._gone_record_path(span) if isinstance(outcome, str) else self._record_path(span, self._spans[span])
        )
        write_receipt(record, {span: outcome})
        return outcome


def fetch_with_retries(url: str, folder: Path, state: Path, pictures: bool, settings: DownloadSettings) -> Path:
    """Download a whole video into `folder`. Downloads that share the folder `state` share the site's rate limit."""
    limiter = RateLimiter(state, url, settings.videos_per_minute)
    attempt = 0
    while True:
        limiter.wait_for_turn()
        try:
            return fetch_video(url, folder, pictures, settings)
        except TryLater as failure:
            if attempt == settings.retries:
                raise
            wait = failure.wait_seconds(settings.backoff_seconds, attempt)
            log.warning("%s: %s. Trying again in %g s.", url, failure, wait)
            limiter.hold(wait)
            attempt += 1
