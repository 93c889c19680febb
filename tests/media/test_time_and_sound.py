"""Joined, damaged and interrupted recordings keep their time."""

import numpy as np
import pytest
from builders import frame_number, tone
from media_files import RATE, encoded, ffmpeg, shown, spoil, written

from avcap.core.clips import Source, Unavailable
from avcap.formats.store import create_store, put
from avcap.media.audio import read_audio
from avcap.media.probe import probe_audio, probe_frames
from avcap.stages.coverage import read_statuses


def counting(numbers):
    """Each frame's number is its stripes. The noise below them makes a frame fill a packet, as real ones do."""
    noise = np.random.default_rng(0).integers(256, size=(len(numbers), 32, 80, 3), dtype=np.uint8)
    stripes = (np.repeat([255 * (number >> bit & 1) for bit in range(10)], 8).astype(np.uint8) for number in numbers)
    return [np.vstack([np.tile(row[None, :, None], (32, 1, 3)), x]) for row, x in zip(stripes, noise, strict=True)]


def heard(path, **span):
    return read_audio(Source(str(path), **span))


def pitch(samples):
    return round(np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples), -2)


def loud(samples):
    """For each half second, whether its middle has sound."""
    return [int(samples[at + 2000 : at + 6000].any()) for at in range(0, len(samples) - 6000, RATE // 2)]


@pytest.mark.parametrize("form", ["mpegts", "vob"])
@pytest.mark.parametrize("clocks", [(0, 0, 0), (0, 1000, 50), (1000, 1, 30_000)])
def test_a_joined_recording_runs_on_where_its_clock_jumps(tmp_path, form, clocks):
    parts = (
        encoded(
            form, "mpeg2video", counting(range(72 * i, 72 * i + 72)), "mp2", [(0, tone(3, 500 * i + 500)[None])], at
        )
        for i, at in enumerate(clocks)
    )
    path = written(tmp_path / "a", b"".join(parts))
    pictures, findings = shown(path)
    numbers = [frame_number(picture) for picture in pictures]
    # Each part's sound is a little longer than its pictures.
    assert abs(len(numbers) - 216) <= 4
    assert abs(np.array(numbers[:212]) - range(212)).max() <= 4
    assert findings.corrections == {"clock"}
    assert abs(len(heard(path)) / RATE - 9) < 0.25
    for start in 1, 2, 4, 7:
        part = [frame_number(picture) for picture in shown(path, start=start, end=start + 1.5)[0]]
        assert part == numbers[24 * start : 24 * start + 36]
        assert pitch(heard(path, start=start + 0.3, end=start + 0.8)[:]) == 500 * (start // 3 + 1)


def test_a_joined_recording_is_as_long_as_ffmpeg_makes_it(tmp_path):
    path = written(tmp_path / "a.ts", encoded("mpegts", "mpeg2video", counting(range(24))) * 2)
    assert len(shown(path)[0]) == len(ffmpeg("-i", path, "-vf", "fps=24,scale=1:1,format=gray", "-f", "rawvideo", "-"))


def test_a_long_silence_in_a_broadcast_is_no_jump(tmp_path):
    sound = [(0, tone(1.008)[None]), (13, tone(1.008)[None])]
    path = written(tmp_path / "a.ts", encoded("mpegts", "mpeg2video", counting([0]) * 336, "mp2", sound))
    assert len(shown(path)[0]) in (336, 337)  # the sound begins a little earlier
    assert loud(heard(path)[:])[:28] == [1] * 2 + [0] * 24 + [1] * 2


@pytest.fixture
def film(tmp_path):
    return written(tmp_path / "a.mp4", encoded("mp4", "libx264", counting(range(48)), "aac", [(0, tone(2, 441)[None])]))


def test_a_bad_packet_is_skipped_in_time_and_counted(tmp_path, film):
    whole, source = heard(film)[:], Source(str(film))
    spoil(spoil(film, "video", {5}), "audio", {9, 12})
    numbers = [frame_number(picture) for picture in shown(film)[0]]
    assert numbers[12:] == list(range(12, 48))
    np.testing.assert_allclose(heard(film)[RATE:], whole[RATE:], atol=300)
    entries = {"frames": probe_frames(source, False), "audio": probe_audio(source, RATE, "mix")}
    for name, entry in entries.items():
        assert "damage" in entry.facts["corrected"]
        with create_store(tmp_path / name, {}) as store:
            put(store, "a", entry)
    status = read_statuses([tmp_path / "frames"], [tmp_path / "audio"])["a"]
    assert (status.video, status.sound) == ("ok", "ok")
    assert status.reason == "skipped 1 damaged video packet; skipped 2 damaged sound packets"


def test_a_track_that_is_mostly_gone_is_lost(film):
    spoil(spoil(film, "video", range(10, 48)), "audio", range(8, 99))
    for read in shown, heard:
        with pytest.raises(Unavailable, match=r"lost.*most of the"):
            read(film)


@pytest.mark.parametrize(
    ("form", "codec", "change"),
    [
        ("mp3", "libmp3lame", lambda content: content * 2),
        ("ogg", "libopus", lambda content: content * 2),
        ("adts", "aac", lambda content: content[:-50]),
        ("flac", "flac", lambda content: content[:-50]),
    ],
)
def test_joined_and_stopped_sound_lasts_as_long_as_in_ffmpeg(tmp_path, form, codec, change):
    path = written(tmp_path / f"a.{form}", change(encoded(form, audio=codec, sound=[(0, tone(2)[None])])))
    expected = len(ffmpeg("-i", path, "-ar", RATE, "-f", "s16le", "-")) // 2
    assert abs(len(heard(path)) - expected) < 0.1 * RATE


@pytest.mark.parametrize(("form", "codec"), [("matroska", "pcm_s16le"), ("nut", "pcm_s16le")])
def test_sound_is_placed_by_its_times(tmp_path, form, codec):
    sound = [(1, tone(1, 500)[None]), (3.5, tone(1, 1000)[None])]
    path = written(tmp_path / "a", encoded(form, "mpeg4", counting([0]) * 108, codec, sound))
    whole = heard(path)
    assert loud(whole[:]) == [0, 0, 1, 1, 0, 0, 0, 1, 1]
    assert whole.findings.corrections == {"gaps"}
    for start, end in (0, 0.5), (0.5, 1.5), (1.5, 3), (2.25, 3.25), (3, 4):
        assert (heard(path, start=start, end=end)[:] == whole[round(start * RATE) : round(end * RATE)]).all()
    filled = ffmpeg("-i", path, "-af", "aresample=async=1:first_pts=0", "-f", "s16le", "-")
    assert loud(np.frombuffer(filled, np.int16)) == loud(whole[:])


@pytest.mark.parametrize(
    ("form", "codec", "gains"),
    [
        ("wav", "pcm_s16le", [1, -1]),
        ("wav", "pcm_u8", [1, -1]),
        ("flac", "flac", [-0.9, 1]),
        ("adts", "aac", [1, -1]),
        ("wav", "pcm_f32le", [1, -1, 1, -1]),
    ],
)
def test_inverted_channels_are_heard(tmp_path, form, codec, gains):
    inverted, control = (
        heard(written(tmp_path / "a", encoded(form, audio=codec, sound=[(0, np.outer(own, tone(2.1)))])))
        for own in (gains, np.abs(gains))
    )
    assert inverted[:].std() == pytest.approx(control[:].std(), rel=0.02)
    assert (inverted.findings.corrections, control.findings.corrections) == ({"antiphase"}, set())


def test_ordinary_stereo_mixes_as_in_ffmpeg(tmp_path):
    wide = np.array([[1, 0.5], [-1, 0.5]]) @ np.random.default_rng(0).uniform(-0.3, 0.3, (2, 2 * RATE))
    path = written(tmp_path / "a.wav", encoded("wav", audio="pcm_s16le", sound=[(0, wide)]))
    assert heard(path)[:].tobytes() == ffmpeg("-i", path, "-ac", 1, "-f", "s16le", "-")
