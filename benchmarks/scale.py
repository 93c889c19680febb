"""How planning grows with the number of clips, and memory with the length of a video.

It needs the ffmpeg program, to make the videos.
"""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import AVCAP, Measured, Row, command

from avcap.core.fingerprints import SETTLED_NS


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, clips, minutes = Path(name), 100_000 * scale, 6 * scale
        (_, few), (first, many) = planning(folder / "few", clips // 10), planning(folder / "many", clips)
        yield Row("planning", clips, "clips", many, note=against(many, few, "a tenth of them"), as_rate=False)
        yield Row("the first plan, which samples each file", clips, "clips", first, as_rate=False)
        for encoder in ("vgg16", "mfcc"):
            short, long = (features(folder, length, encoder, device) for length in (1, minutes))
            note = against(long, short, "one minute")
            yield Row(f"{encoder} of one long video", minutes, "minutes", long, note=note, as_rate=False)


def against(large: Measured, small: Measured, name: str) -> str:
    seconds, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    return f"{seconds:.1f} times the time and {memory:.2f} times the memory of {name}"


def planning(folder: Path, clips: int) -> tuple[Measured, Measured]:
    """Two dry runs of the default systems, with a caption for each clip. The files are sparse, of about 1 MB each."""
    (folder / "videos").mkdir(parents=True)
    with (folder / "clips.csv").open("w") as table, (folder / "captions.csv").open("w") as captions:
        table.write("id,path\n")
        captions.write("id,caption\n")
        for number in range(clips):
            table.write(f"clip{number},videos/clip{number}.mp4\n")
            captions.write(f"clip{number},a man is talking about the number {number}\n")
            with (folder / f"videos/clip{number}.mp4").open("wb") as file:
                file.truncate(1_000_000 + number)
    time.sleep(SETTLED_NS / 1e9)
    tables = ["--set", "dataset.clips=clips.csv", "--set", "dataset.captions=captions.csv"]
    first, second = (command(*AVCAP, "run", "-n", *tables, cwd=folder, AVCAP_CACHE="cache") for _ in range(2))
    return first, second


def features(folder: Path, minutes: int, encoder: str, device: str) -> Measured:
    """A 10 s video with sound, repeated. Its frames and sound are all decoded, and 32 windows go through a network."""
    ffmpeg, video = ["ffmpeg", "-v", "error", "-y"], f"{minutes}.mp4"
    sources = ["-f", "lavfi", "-i", "testsrc=s=320x240:d=10", "-f", "lavfi", "-i", "sine=d=10", "-pix_fmt", "yuv420p"]
    subprocess.run([*ffmpeg, *sources, "short.mp4"], cwd=folder, check=True)
    repeats = ["-stream_loop", str(6 * minutes - 1), "-i", "short.mp4", "-c", "copy"]
    subprocess.run([*ffmpeg, *repeats, video], cwd=folder, check=True)
    cap = [] if encoder == "mfcc" else ["--set", "max_vectors=32"]
    options = ["--encoder", encoder, *cap, "--device", device, "-o", f"{encoder}-{minutes}.h5"]
    return command(*AVCAP, "features", video, *options, cwd=folder)
