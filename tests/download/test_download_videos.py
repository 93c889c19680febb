"""Real yt-dlp and ffmpeg against a loopback server."""

import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
import pytest
from loopback import Cut, Stall, Status

from avcap.core.clips import Source
from avcap.core.errors import UserError
from avcap.download.failures import Failure, Gone, TryLater, classify
from avcap.download.receipts import read_receipts
from avcap.download.videos import download_sources
from avcap.media.frames import read_frames
from avcap.settings.dataset import DownloadSettings

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
REQUESTS_PER_FETCH = 2  # yt-dlp looks at a URL before it downloads it
JOB = """
import sys, pathlib
from avcap.core.clips import Source
from avcap.download.videos import DownloadSettings, download_sources
folder, receipt, *urls = sys.argv[1:]
sources = [Source(url, "url", 7.3, 9.1) for url in urls]
download_sources(sources, [], pathlib.Path(folder), pathlib.Path(receipt), DownloadSettings())
"""


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    inputs = ["-f", "lavfi", "-i", "testsrc=s=96x64:r=25:d=20", "-f", "lavfi", "-i", "anoisesrc=d=20:seed=1:r=48000"]
    for name, codecs in {"a.mp4": "-c:v mpeg4 -bf 2", "a.mkv": "-c:v mpeg4 -c:a flac", "a.avi": ""}.items():
        subprocess.run(["ffmpeg", "-v", "error", *inputs, "-g", "60", *codecs.split(), folder / name], check=True)
    return folder


@pytest.fixture
def site(server, originals):
    shutil.copytree(originals, server.folder, dirs_exist_ok=True)
    for name in "bcd":
        shutil.copy(originals / "a.mp4", server.folder / f"{name}.mp4")
    return server


@pytest.fixture
def download(tmp_path):
    def download(videos, sounds=(), **settings):
        patience = DownloadSettings(retries=2, backoff_seconds=0.01, **settings)
        download_sources(videos, sounds, tmp_path / "media", tmp_path / "receipt.json", patience)
        return read_receipts([tmp_path / "receipt.json"])

    return download


def span(site, name="a.mp4", start=7.3, end=9.1):
    return Source(site.url(name), "url", start, end)


def decoded(path, start, end, kind):
    """The times, from `start`, and the contents of the frames in a span."""
    with av.open(str(path)) as container:
        origin = (container.start_time or 0) / av.time_base + start
        frames = [frame for frame in container.decode(**{kind: 0}) if 0 <= frame.time - origin < end - start]
        return [frame.time - origin for frame in frames], [frame.to_ndarray() for frame in frames]


def assert_same_span(site, source, local, kinds=("video", "audio")):
    for kind in kinds:
        times, frames = decoded(site.folder / source.location.rpartition("/")[2], source.start, source.end, kind)
        local_times, local_frames = decoded(local.location, local.start, local.end, kind)
        assert len(times) > 10 and local_times == pytest.approx(times, abs=0.001)
        if kind == "video":
            assert np.array_equal(local_frames, frames)
        else:  # AAC decoders fill some bands with noise of their own
            original = np.hstack(frames)  # a cut may keep the padding after the source's last sample
            assert np.corrcoef(np.hstack(local_frames)[:, : original.shape[1]], original)[0, 1] > 0.9


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_clips_of_one_video_take_one_fetch_and_are_exact(site, download, name):
    sources = [span(site, name), span(site, name, 0.5, 2.5), span(site, name, 17.01, 25)]
    got = download(sources, sources)
    assert len(site.requests) == REQUESTS_PER_FETCH
    for source in sources:
        assert_same_span(site, source, got[source])
    assert len(list(read_frames(got[sources[2]]))) == pytest.approx(3 * 24, abs=1)  # not taken for a truncated file
    if name != "a.avi":
        assert Path(got[sources[0]].location).stat().st_size < (site.folder / name).stat().st_size / 2


def test_a_sound_is_kept_without_pictures(site, download):
    [local] = download([], [span(site)]).values()
    assert_same_span(site, span(site), local, kinds=["audio"])
    with av.open(local.location) as container:
        assert not container.streams.video
    assert_same_span(site, span(site), download([span(site)])[span(site)])


def test_what_is_gone_is_recorded_and_a_rerun_fetches_only_what_is_missing(site, download):
    good, gone, late = span(site), span(site, "none.mp4"), span(site, start=30, end=31)
    first = download([good, gone, late])
    video = first[good]
    assert "404" in first[gone]
    assert "before the clip starts" in first[late]
    written = Path(video.location).stat().st_mtime_ns
    site.requests.clear()
    assert first.items() <= download([good, gone, late, span(site, "b.mp4")]).items()
    assert {request.name for request in site.requests} == {"b.mp4"}
    assert Path(video.location).stat().st_mtime_ns == written


def test_a_429_that_clears_is_waited_for(site, download):
    site.script("a.mp4", Status(429, retry_after=1), None, Status(429))
    assert_same_span(site, span(site), download([span(site)])[span(site)])
    assert site.requests[1].time - site.requests[0].time >= 1


def test_a_429_that_never_clears_stops_the_job_and_is_not_recorded(site, download, tmp_path):
    sources = [span(site, name) for name in ("a.mp4", "b.mp4", "c.mp4")]
    site.always("b.mp4", Status(429))
    with pytest.raises(UserError, match=r"after 3 tries: HTTP 429.*run again later"):
        download(sources)
    assert not (tmp_path / "receipt.json").exists() and not site.asked("c.mp4")
    site.script("b.mp4")
    assert all(isinstance(outcome, Source) for outcome in download(sources).values())
    assert len(site.asked("a.mp4")) == REQUESTS_PER_FETCH


def test_a_cut_connection_never_passes_as_whole(site, download, tmp_path):
    site.always("a.mp4", Cut(20_000))
    with pytest.raises(UserError, match="run again later"):
        download([span(site)])
    assert not list((tmp_path / "media").glob("*.mp4"))
    site.script("a.mp4", None, Cut(20_000))
    assert_same_span(site, span(site), download([span(site)])[span(site)])
    assert "Range" in site.requests[-1].headers


def start_job(tmp_path, receipt, *urls):
    return subprocess.Popen([sys.executable, "-c", JOB, tmp_path / "media", tmp_path / receipt, *urls])


def test_a_killed_job_is_finished_by_a_rerun(site, download, tmp_path):
    site.script("b.mp4", None, Stall(100_000))
    with start_job(tmp_path, "receipt.json", site.url("a.mp4"), site.url("b.mp4")) as job:
        stalled = site.stalled.wait(120)
        job.kill()
    assert stalled and not (tmp_path / "receipt.json").exists()
    for source, local in download([span(site), span(site, "b.mp4")]).items():
        assert_same_span(site, source, local)
    assert len(site.asked("a.mp4")) == REQUESTS_PER_FETCH
    assert not list((tmp_path / "media").rglob("source-*"))


def test_parallel_jobs_share_one_rate_limit(site, tmp_path):
    script = "import sys, time, pathlib; from avcap.download.rate_limit import RateLimiter\n"
    script += "limiter = RateLimiter(pathlib.Path(sys.argv[1]), sys.argv[2], 200)\n"
    script += "for _ in range(3): limiter.wait_for_turn(); print(time.time())"
    command = [sys.executable, "-c", script, tmp_path, site.url()]
    jobs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    starts = sorted(float(line) for job in jobs for line in job.communicate()[0].split())
    assert len(starts) == 6 and min(later - earlier for earlier, later in pairwise(starts)) > 0.15


def test_cookies_are_sent_and_their_file_is_left_alone(site, download, tmp_path):
    cookies, text = tmp_path / "cookies.txt", "# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t0\tme\t1\n"
    site.script("a.mp4", Status(404))
    assert "404" in download([span(site)])[span(site)]
    cookies.write_text(text)
    assert isinstance(download([span(site)], cookies=cookies)[span(site)], Source)
    assert site.requests[-1].headers["Cookie"] == "me=1" and cookies.read_text() == text
    cookies.write_text("me=1")
    with pytest.raises(UserError, match="Netscape"):
        download([span(site, "b.mp4")], cookies=cookies)


@pytest.mark.parametrize("name", ["check.html", "check.mp4"])
def test_a_page_in_place_of_a_video_is_not_taken_for_gone(site, download, name):
    (site.folder / name).write_text("<html><body>One moment</body></html>")
    with pytest.raises(UserError, match="without being known to be gone"):
        download([span(site, name), span(site)])
    assert site.asked("a.mp4")


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Video unavailable. This video has been removed by the uploader", Gone),
        ("Private video. Sign in if you've been granted access to this video", Gone),
        ("Sign in to confirm your age", Gone),
        ("Sign in to confirm you’re not a bot", TryLater),
        ("Video unavailable. This content isn't available, try again later", TryLater),
        ("Video unavailable. YouTube is requiring a captcha challenge before playback", TryLater),
        ("Requested format is not available", Failure),
    ],
)
def test_what_a_site_says(message, kind):
    assert type(classify(message)) is kind
