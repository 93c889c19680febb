import shutil
import subprocess

import numpy as np
import pytest
from builders import counting_video, frame_number, tone
from PIL import Image

from avcap.core.clips import Source, Unavailable
from avcap.media.audio import read_audio
from avcap.media.findings import Findings
from avcap.media.frames import read_frames
from avcap.media.pixels import Pixels
from avcap.media.probe import probe_frames
from avcap.media.writer import write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="the ffmpeg program is the reference")


def ffmpeg(path, *arguments):
    return subprocess.run(["ffmpeg", "-v", "quiet", "-i", path, *arguments], capture_output=True).stdout


def numbers(path, **span):
    pixels = Pixels()
    return [frame_number(pixels(frame)) for frame in read_frames(Source(str(path), **span))]


@pytest.mark.parametrize(
    ("fps", "expected"), [(24, [0, 1, 2, 3, 4, 5]), (12, [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]), (48, [0, 2, 4])]
)
def test_frames_are_repeated_or_dropped_to_24_a_second(tmp_path, fps, expected):
    assert numbers(counting_video(tmp_path / "a.mp4", 6, fps)) == expected


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize(("start", "end"), [(0.5, 1), (12.25, 13), (14, None), (None, 0.25), (14.5, 99)])
def test_a_span_gives_its_own_frames(tmp_path, suffix, start, end):
    path = counting_video(tmp_path / f"a.{suffix}", 360)
    assert numbers(path, start=start, end=end) == list(range(360))[int(24 * (start or 0)) : end and int(24 * end)]


def test_an_avi_with_reordered_frames_starts_on_time(tmp_path):
    assert numbers(counting_video(tmp_path / "a.avi", 30)) == list(range(30))


def test_a_span_gives_its_own_sound(tmp_path):
    path = str(counting_video(tmp_path / "a.mp4", 120, sound=tone(5, 441) * np.linspace(0, 1, 80_000)))
    cut = read_audio(Source(path, start=3, end=3.5))[:]
    np.testing.assert_allclose(cut, read_audio(Source(path))[48_000:56_000], atol=200)


def test_an_image_is_one_frame_whatever_its_name(tmp_path):
    Image.new("RGB", (40, 20), "red").save(tmp_path / "100%d.png")
    Image.new("RGB", (40, 20), "blue").save(tmp_path / "1001.png")
    (frame,) = read_frames(Source(str(tmp_path / "100%d.png")))
    assert Pixels()(frame).tolist() == [[[255, 0, 0]] * 40] * 20


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = tmp_path / "a.mp4"
    write_video(path, [np.zeros((16, 16, 3), np.uint8)] * 3, 24, tone(1), 16_000, title="cafe au lait")
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert len(list(read_frames(Source(str(path))))) == 3
    assert not read_audio(Source(str(path))).is_silent


@needs_ffmpeg
def test_the_first_channel_is_not_a_mix(tmp_path):
    counting_video(tmp_path / "a.mp4", 24, sound=tone(1))
    ffmpeg(tmp_path / "a.mp4", "-af", "pan=stereo|c0=0*c0|c1=c0", tmp_path / "right.wav")
    source = Source(str(tmp_path / "right.wav"))
    assert read_audio(source, 22_050, "first").is_silent
    assert read_audio(source, 22_050, "mix")[:].max() > 5000


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda b: b[: len(b) // 2], "cut short"),
        (lambda b: b"", "cannot be decoded"),
        (lambda b: b"text" * 99, "decoded"),
    ],
)
def test_a_damaged_file_is_lost_with_a_reason(tmp_path, damage, reason):
    path = counting_video(tmp_path / "a.mkv", 240)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(Unavailable, match=reason) as caught:
        numbers(path)
    assert caught.value.status == "lost"


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "avi", "webm", "flv"])
def test_a_file_that_was_cut_off_is_lost_although_its_start_plays(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    ffmpeg(counting_video(tmp_path / "a.mp4", 240), "-movflags", "faststart", path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(Unavailable, match=r"cut short|cannot be decoded"):
        numbers(path)


def test_a_file_that_lacks_only_its_end_is_read_and_counts_as_damaged(tmp_path):
    path = counting_video(tmp_path / "a.mkv", 240)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    facts = probe_frames(Source(str(path)), keep_all=False).facts
    assert 140 < facts["frames"] < 200
    assert facts["damaged"] == 1


@needs_ffmpeg
def test_an_avi_from_a_pipe_states_no_length(tmp_path):
    (tmp_path / "a.avi").write_bytes(ffmpeg(counting_video(tmp_path / "a.mp4", 24), "-f", "avi", "-"))
    assert len(numbers(tmp_path / "a.avi")) == 24


def test_other_causes_are_named(tmp_path):
    path = counting_video(tmp_path / "a.mp4", 24)
    with pytest.raises(Unavailable, match="ends before the clip's start"):
        numbers(path, start=5)
    with pytest.raises(Unavailable, match="there is no file"):
        numbers(tmp_path / "b.mp4")
    with pytest.raises(Unavailable, match=r"absent.*no audio track"):
        read_audio(Source(str(path)))


def test_the_probe_counts_frames_and_keeps_thumbnails_or_all(tmp_path):
    source = Source(str(counting_video(tmp_path / "a.mp4", 500)))
    entry = probe_frames(source, keep_all=False)
    assert entry.facts["frames"] == len(probe_frames(source, keep_all=True).values) == 500
    assert len(entry.values) == 4
    assert entry.facts["at"][0] < 125 < 375 < entry.facts["at"][-1]


@needs_ffmpeg
def test_awkward_real_files_read_as_the_ffmpeg_command_reads_them(real_data):
    with_pictures = with_sound = 0
    for path in (real_data / "media").iterdir():
        try:
            frames = read_frames(Source(str(path)), findings=(findings := Findings()))
            first, count = Pixels()(next(frames)), 1 + sum(1 for _ in frames)
        except Unavailable as cause:
            assert cause.status == "absent", path
        else:
            if not findings.corrections & {"hdr", "alpha"}:  # which the command leaves to a filter
                shown = "fps=24,scale=round(iw*sar):ih" if "aspect" in findings.corrections else "fps=24"
                raw = ffmpeg(path, "-vf", shown, "-frames:v", "1", "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
                assert abs(first - np.frombuffer(raw, np.uint8).reshape(first.shape).astype(int)).mean() < 4, path
            # Versions of ffmpeg differ on how long the last frame lasts.
            assert abs(count - len(ffmpeg(path, "-vf", "fps=24,scale=1:1,format=gray", "-f", "rawvideo", "-"))) <= 1
            with_pictures += 1
        if expected := ffmpeg(path, "-vn", "-ac", "1", "-ar", "16000", "-f", "s16le", "-"):
            expected = np.frombuffer(expected, np.int16).astype(int)
            samples = read_audio(Source(str(path)))[:]
            # FFmpeg 9 drops the padding that fills AAC's last frame, and older versions keep it.
            assert abs(len(samples) - len(expected)) <= 2048, path
            assert np.median(abs(samples[: len(expected)] - expected[: len(samples)])) <= 1, path
            with_sound += 1
    assert with_pictures > 30
    assert with_sound > 20
