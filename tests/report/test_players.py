import io
from base64 import b64decode

import av
import numpy as np
import pytest
from builders import counting_video, tone
from PIL import Image

from avcap.core.clips import Source
from avcap.media.writer import write_video
from avcap.report import players
from avcap.report.players import AUDIO_BIT_RATE, LONGEST_SIDE, VIDEO_BIT_RATE, player

PAIR = {"systems": ["vgg16", "vgg16+mfcc"]}
REFERENCES = {"bell": ["a small bell rings twice"], "dog": ["one brown dog barks loudly"]}
RATE_HZ = 16_000
PATIENCE_MS = 60_000


def samples(seconds):
    return (8000 * np.sin(2 * np.pi * 440 * np.arange(seconds * RATE_HZ) / RATE_HZ)).astype(np.int16)


def decoded(played, kind):
    with av.open(io.BytesIO(b64decode(played.webm))) as container:
        return list(container.decode(**{kind: 0})) if getattr(container.streams, kind) else []


def test_a_player_holds_the_clips_own_span_and_its_sound(tmp_path):
    levels = [np.full((48, 64, 3), 2 * index, np.uint8) for index in range(96)]
    write_video(tmp_path / "ramp.mp4", levels, 24, None, RATE_HZ)
    played = player(Source(str(tmp_path / "ramp.mp4"), start=2, end=3), samples(1), RATE_HZ)
    shown = [frame.to_ndarray(format="rgb24").mean() for frame in decoded(played, "video")]
    assert shown == pytest.approx(range(96, 144, 4), abs=4)
    sound = decoded(played, "audio")
    spectrum = np.abs(np.fft.rfft(np.concatenate([frame.to_ndarray()[0] for frame in sound]), sound[0].sample_rate))
    assert spectrum.argmax() == 440
    assert played == player(Source(str(tmp_path / "ramp.mp4"), start=2, end=3), samples(1), RATE_HZ)


def test_a_long_and_busy_clip_stays_small(tmp_path, monkeypatch):
    monkeypatch.setattr(players, "PLAYED_SECONDS", 3)
    texture = np.random.default_rng(0).integers(0, 256, (90, 200, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    write_video(tmp_path / "busy.mp4", [texture[:, 8 * at : 8 * at + 642].copy() for at in range(16)], 4, None, RATE_HZ)
    played = player(Source(str(tmp_path / "busy.mp4")), samples(3), RATE_HZ)
    frames = decoded(played, "video")
    assert (len(frames), frames[0].width) == (36, LONGEST_SIDE)
    assert 8 * len(b64decode(played.webm)) < 3 * 3 * (VIDEO_BIT_RATE + AUDIO_BIT_RATE)


def test_a_video_that_is_gone_leaves_its_sound(tmp_path):
    gone = Source(str(tmp_path / "gone.mp4"))
    assert player(gone, samples(1), RATE_HZ).kind == "audio"
    assert player(gone, None, RATE_HZ) is None


def test_each_kind_of_clip_gets_its_kind_of_player(page_of, tmp_path):
    Image.new("RGB", (64, 48), "red").save(tmp_path / "still.png")
    media = {"still": tmp_path / "still.png", "mute": counting_video(tmp_path / "mute.mp4", 24)}
    page = page_of(PAIR, {i: ["a ball"] for i in ("both", "mute", "still")}, {}, media=media)
    cards = page.xpath("//*[@id='gallery']//article")
    assert [[own.tag for own in card.find_class("player")] for card in cards] == [["video"], ["video"], []]


def test_a_browser_plays_a_clip_with_sound_and_without_the_network(page_of, browser, tmp_path):
    record = {"id": "bell", "words": ["bell"], "attention": {}, "moments": {"vgg16": [1.25]}, "peaks": {"vgg16": [1]}}
    media = {"bell": counting_video(tmp_path / "bell.mp4", 96, sound=tone(4))}
    page_of(PAIR, REFERENCES, {}, media=media, attention={"vgg16": [record]})
    tab, problems, requests = browser.new_context(offline=True).new_page(), [], []
    for event in ("console", "pageerror"):
        tab.on(event, lambda problem: problems.append(problem))
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(address := (tmp_path / "report.html").as_uri())
    bell, dog = tab.locator("#gallery article").all()
    video = bell.locator("video")
    expect = pytest.importorskip("playwright.sync_api").expect
    expect(video).to_have_js_property("readyState", 4, timeout=PATIENCE_MS)

    for target, seconds in ((".word", 1.25), (".timeline", 2), (".frames figure", 0.5)):
        bell.locator(target).first.click()
        assert video.evaluate("video => video.currentTime") == pytest.approx(seconds, abs=0.05)
    video.evaluate("video => { video.play(); }")
    expect(video).to_have_js_property("ended", True, timeout=PATIENCE_MS)
    assert video.evaluate("video => video.currentTime") == pytest.approx(4, abs=0.1)
    assert video.evaluate("video => video.getVideoPlaybackQuality().totalVideoFrames") > 24
    assert video.evaluate("video => video.webkitAudioDecodedByteCount") > 0
    assert bell.locator(".playhead").evaluate("line => parseFloat(line.style.left)") > 95

    video.evaluate("video => { video.loop = true; video.play(); }")
    dog.locator("video").evaluate("video => { video.play(); }")
    expect(video).to_have_js_property("paused", True, timeout=PATIENCE_MS)
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
