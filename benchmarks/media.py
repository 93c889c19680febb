"""Reading media: ordinary files against plain PyAV, 4K HDR against 4K SDR, and finding scenes against PySceneDetect.

The last needs `pip install scenedetect`, and the HDR clips are made with the ffmpeg program.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import av
from harness import Row, isolated, timed

from avcap.core.clips import Source

REPEATS = 3
STRIDE = 16  # the default encoder's
HDR_TAGS = ("-color_trc", "arib-std-b67", "-color_primaries", "bt2020", "-colorspace", "bt2020nc")


def our_frames(videos: list[Path], stride: int = STRIDE) -> None:
    from avcap.media.frames import read_frames
    from avcap.media.pixels import Pixels

    for _ in range(REPEATS):
        with timed():
            for video in videos:
                pixels = Pixels()
                for index, frame in enumerate(read_frames(Source(str(video)), lambda at: at % stride == 0)):
                    if index % stride == 0:
                        pixels(frame)


def plain_frames(videos: list[Path]) -> None:
    for _ in range(REPEATS):
        with timed():
            for video in videos:
                with av.open(str(video)) as container:
                    stream, due = container.streams.video[0], 0.0
                    stream.codec_context.thread_count = 1
                    for frame in container.decode(stream):
                        if frame.time >= due:
                            frame.to_ndarray(format="rgb24", threads=1)
                            due += STRIDE / 24


def our_sound(files: list[Path]) -> None:
    from avcap.media.audio import read_audio

    for _ in range(REPEATS):
        with timed():
            for file in files:
                read_audio(Source(str(file)))


def plain_sound(files: list[Path]) -> None:
    for _ in range(REPEATS):
        with timed():
            for file in files:
                with av.open(str(file)) as container:
                    resampler = av.AudioResampler("s16p", "mono", 16_000)
                    for frame in container.decode(audio=0):
                        for block in resampler.resample(frame):
                            block.to_ndarray()


def our_cuts(video: Path) -> list[float]:
    from avcap.captioning.scenes import scan

    with timed():
        _, transitions = scan(Source(str(video)), True, lambda _: None)
    return [place / 24 for place, _ in transitions]


def their_cuts(video: Path) -> list[float]:
    """Their detector for cuts, which their command uses by default, and the one for fades."""
    import scenedetect

    with timed():
        manager = scenedetect.SceneManager()
        manager.add_detector(scenedetect.AdaptiveDetector())
        manager.add_detector(scenedetect.ThresholdDetector())
        manager.detect_scenes(scenedetect.open_video(str(video)))
    return [start.seconds for start, _ in manager.get_scene_list()[1:]]


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    videos = sorted(data.glob("scenes/**/*.mp4"))
    yield Row("reading frames", len(videos), "clips", isolated(our_frames, videos), isolated(plain_frames, videos))
    yield Row("reading sound", len(videos), "clips", isolated(our_sound, videos), isolated(plain_sound, videos))

    with tempfile.TemporaryDirectory() as folder:
        # The same ten-bit stream twice, so that only the tags differ.
        sdr, hdr = Path(folder, "sdr.mp4"), Path(folder, "hdr.mp4")
        encode = "-t", "1", "-an", "-pix_fmt", "yuv420p10le", "-c:v", "libx265", "-preset", "ultrafast"
        for path, tags in (sdr, ()), (hdr, HDR_TAGS):
            options = *encode, "-x265-params", "log-level=none:pools=none:frame-threads=1", *tags
            subprocess.run(
                ["ffmpeg", "-v", "error", "-i", data / "films/portrait-4k-hevc.mp4", *options, path], check=True
            )
        for stride in STRIDE, 1:
            sides = (isolated(our_frames, [path], stride) for path in (hdr, sdr))
            yield Row(f"4K HDR against 4K SDR, stride {stride}", 24, "frames", *sides, target=round(1 / 1.3, 2))

    if find_spec("scenedetect"):
        for video in [*sorted(data.glob("faults/flash-cuts/*.mp4")), *sorted(data.glob("films/*"))]:
            ours, theirs = isolated(our_cuts, video), isolated(their_cuts, video)
            shared = sum(any(abs(a - b) < 0.1 for a in ours.result) for b in theirs.result)
            note = f"cuts: {len(ours.result)} ours, {len(theirs.result)} PySceneDetect's, {shared} in both"
            yield Row(f"scenes of {video.name}", 1, "files", ours, theirs, note=note, as_rate=False)
