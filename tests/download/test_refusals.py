"""What a site's refusals cost, and how lost clips are asked for again. yt-dlp is made to raise, and reaches nothing."""

import json
import os
import shutil

import pytest
from yt_dlp import YoutubeDL
from yt_dlp.utils import DownloadError, ExtractorError

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.download.attempts import retry_round
from avcap.download.receipts import read_receipt, write_receipt
from avcap.plan.data import DataPlan, Download
from avcap.settings.dataset import DatasetSettings, DownloadSettings
from avcap.stages.download import download

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
HINT = "Use --cookies-from-browser or --cookies for the authentication"
SOURCES = [Source(f"http://127.0.0.1/{number}", "url") for number in range(7)]


class Site:
    """Stands in for YoutubeDL, and fails as it does when an extractor raises."""

    def __init__(self, folder):
        self.folder, self.receipt = folder, folder / "receipt.json"
        self.message, self.is_expected, self.requests = "Private video", True, 0

    def extract_info(self, *_, **__):
        self.requests += 1
        error = ExtractorError(self.message, expected=self.is_expected, ie="youtube", video_id="x")
        raise DownloadError(f"ERROR: {error}", (ExtractorError, error, None))

    def run(self, videos=1, is_needed=True, **settings):
        """The reasons for the lost clips."""
        chosen = DownloadSettings(retries=0, videos_per_minute=1e9, **settings)
        count = retry_round(self.receipt, SOURCES[:videos], chosen)
        download(
            [Download(own, "video", is_needed) for own in SOURCES[:videos]], self.folder, self.receipt, chosen, count
        )
        return list(read_receipt(self.receipt).outcomes.values())


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)
    monkeypatch.setattr(YoutubeDL, "add_default_info_extractors", lambda _: None)  # slow, and none is used
    monkeypatch.setattr(YoutubeDL, "extract_info", site.extract_info)
    return site


@pytest.mark.parametrize(
    ("message", "is_asked_again"),
    [
        (f"Please sign in. {HINT}", False),
        ("Sorry, this content is age-restricted", False),
        ("This video may be inappropriate for some users.", False),
        ("The following content has been identified as inappropriate or offensive to some audiences.", False),
        ("This video requires payment to watch.", False),
        ("This video is only available to Music Premium members", False),
        ("This live stream recording is not available.", False),
        ("This video is DRM protected", False),
        ("Video unavailable. Playback on other websites has been disabled by the video owner", True),
        ("Video unavailable. This video is restricted. Please check the Google Workspace administrator", True),
        ("Video unavailable. This video is not available", True),
        ("The uploader has not made this video available in your country", True),
        ("Words that no site has said so far", True),
    ],
)
def test_a_refusal_costs_one_clip_and_only_a_lasting_one_is_remembered(site, message, is_asked_again):
    site.message = message
    for _ in range(2):
        [reason] = site.run()
        assert message in reason
    assert site.requests == 1 + is_asked_again


def test_the_bot_check_loses_nothing(site):
    site.message = f"Please sign in. Sign in to confirm you’re not a bot. {HINT}"
    for _ in range(2):
        with pytest.raises(UserError, match="Nothing is lost"):
            site.run()


@pytest.mark.parametrize(("is_expected", "videos"), [(False, 1), (False, 7), (True, 7)])
def test_unexplained_failures_stop_the_job_only_once(site, is_expected, videos):
    site.message, site.is_expected = "Something new", is_expected
    with pytest.raises(UserError, match=f"{min(videos, 5)} video.* Something new.* then count as lost"):
        site.run(videos)
    assert not site.receipt.exists()
    assert ["raise download.attempt" in reason for reason in site.run(videos)] == [True] * videos


def test_a_clip_that_is_left_out_stops_nothing(site):
    site.message, site.is_expected = "Something new", False
    assert len(site.run(7, is_needed=False)) == 7


def test_fresh_cookies_or_a_new_attempt_ask_again(site, tmp_path):
    cookies, seen = tmp_path / "cookies.txt", []
    for value, attempt in [(1, 1), (1, 1), (2, 1), (2, 1), (2, 2), (2, 2)]:
        cookies.write_text(f"# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t0\tme\t{value}\n")
        site.run(cookies=cookies, attempt=attempt)
        seen.append((site.requests, read_receipt(site.receipt).retry_round))
    assert seen == [(1, 0), (1, 0), (2, 1), (2, 1), (3, 2), (3, 2)]


def test_a_plan_keeps_its_key_while_the_job_runs(tmp_path):
    table, receipt = tmp_path / "captions.csv", tmp_path / "receipt.json"
    table.write_text("id,url,caption\n" + "".join(f"{n},{own.location},a dog\n" for n, own in enumerate(SOURCES)))
    write_receipt(receipt, dict.fromkeys(SOURCES, "gone"))
    first, second = (DataPlan("d", DatasetSettings(captions=table)) for _ in range(2))
    assert json.loads(first.download_key("1of1", receipt, DownloadSettings())).keys() == {"sources", "cookies"}
    for _ in range(2):
        assert json.loads(second.download_key("1of1", receipt, DownloadSettings(attempt=2)))["retry_round"] == 1
        receipt.unlink(missing_ok=True)


def test_a_job_that_lost_nothing_keeps_its_key(tmp_path):
    write_receipt(tmp_path / "receipt.json", {SOURCES[0]: Source("a.mp4")}, "other cookies", 3)
    assert retry_round(tmp_path / "receipt.json", SOURCES[:1], DownloadSettings(attempt=9)) == 3


def test_a_receipt_of_the_last_release_stands_until_the_cookies_are_renewed(tmp_path):
    cookies, receipt = tmp_path / "cookies.txt", tmp_path / "receipt.json"
    cookies.write_text("cookies")
    source = {"location": SOURCES[0].location, "kind": "url", "start": None, "end": None}
    receipt.write_text(json.dumps({"version": 1, "items": [{"source": source, "outcome": "gone"}]}))
    assert retry_round(receipt, SOURCES[:1], DownloadSettings()) == 0
    assert retry_round(receipt, SOURCES[:1], DownloadSettings(cookies=cookies)) == 0
    os.utime(receipt, (0, 0))
    assert retry_round(receipt, SOURCES[:1], DownloadSettings(cookies=cookies)) == 1
