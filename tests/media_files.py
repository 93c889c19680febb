"""Media files of many formats for tests, written in this process, and the ffmpeg program as a reference."""

import io
import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest

from avcap.core.clips import Source
from avcap.media.findings import Findings
from avcap.media.frames import read_frames
from avcap.media.pixels import Pixels

COLOURS = np.array([[[200, 40, 40], [40, 180, 60]], [[40, 70, 200], [224, 172, 140]]], np.uint8)
CARD = COLOURS.repeat(32, 0).repeat(48, 1)
RATE = 16_000


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("the ffmpeg program is the reference")
    return subprocess.run(["ffmpeg", "-v", "quiet", *map(str, arguments)], capture_output=True, check=True).stdout


def patches(pixels):
    """The colour in the middle of each quarter."""
    height, width = pixels.shape[:2]
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2].astype(int)


def shown(path, **span):
    """All the pictures, and what the reader found."""
    pixels, findings = Pixels(), Findings()
    return [pixels(frame) for frame in read_frames(Source(str(path), **span), findings=findings)], findings


def encoded(form, video=None, pictures=(), audio=None, sound=(), begins=0, pix_fmt="yuv420p", **tags):
    """A file's bytes. `pictures` are at 24 a second, and `sound` is pairs of a time and (channels, samples) floats."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", form) as container:
        packets = []
        if video:
            options = {"threads": "1", "g": "12"} | ({"crf": "10"} if video.startswith("lib") else {"qmax": "4"})
            seen = container.add_stream(video, 24, options, pix_fmt=pix_fmt)
            seen.codec_context.height, seen.codec_context.width = pictures[0].shape[:2]
            for name, value in tags.items():
                setattr(seen.codec_context, name, value)
        if audio:
            layout = {1: "mono", 2: "stereo", 4: "quad"}[len(sound[0][1])]
            heard = container.add_stream(audio, RATE, layout=layout)
            for time, samples in sound:
                for at in range(0, samples.shape[1], 800):
                    part = np.ascontiguousarray(samples[:, at : at + 800], np.float32)
                    frame = av.AudioFrame.from_ndarray(part, "fltp", layout)
                    frame.sample_rate, frame.time_base = RATE, Fraction(1, RATE)
                    frame.pts = round((begins + time) * RATE) + at
                    packets += heard.encode(frame)
            packets += heard.encode()
        if video:
            for number, pixels in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[2] == 4 else "rgb24")
                frame.pts = round(24 * begins) + number
                packets += seen.encode(frame.reformat(format=pix_fmt))
            packets += seen.encode()
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return buffer.getvalue()


def written(path, content):
    path.write_bytes(content)
    return path


def spoil(path, kind, chosen):
    """Overwrites the packets of one track of an MP4 whose numbers are `chosen`."""
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        for number, packet in enumerate(container.demux(**{kind: 0})):
            if number in chosen and packet.size:
                content[packet.pos : packet.pos + packet.size] = b"\x7f" * packet.size
    return written(path, content)
