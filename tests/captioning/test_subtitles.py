import re
from pathlib import Path

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.formats.subtitles import WORD_JOINER, Cue, srt, webvtt

HOSTILE = [
    "<script>alert(1)</script>",
    "00:00:01,000 --> 00:00:02,000",
    "=1+1 &amp; <i>R&D</i>",
    "one\n\n2\n00:00:09.000 --> 00:00:10.000\ntwo",
    "42",
    "The answer is\n42",
    "NOTE café",
]


def read_with_ffmpeg(name, text):
    Path(name).write_text(text, encoding="utf-8")
    with av.open(name) as file:
        packets = [packet for packet in file.demux() if packet.size]
        shown = [packet.decode()[0].ass.decode().split(",", 8)[-1].replace(WORD_JOINER, "") for packet in packets]
        return [Cue(p.pts / 1000, (p.pts + p.duration) / 1000, x) for p, x in zip(packets, shown, strict=True)]


@pytest.mark.parametrize(("name", "write"), [("a.vtt", webvtt), ("a.srt", srt)])
def test_ffmpeg_reads_each_caption_as_text(name, write):
    cues = [Cue(1800 * i + 0.125, 1800 * i + 59.5, text) for i, text in enumerate(HOSTILE)]
    shown = [cue._replace(text=re.sub("\n+", r"\\N", cue.text)) for cue in cues]  # ffmpeg's mark for a line break
    assert read_with_ffmpeg(name, write(cues)) == shown


@given(st.lists(st.text("<>-&{}\\/ai1 \n\r\0\u2028"), max_size=5))
def test_no_caption_adds_a_cue_or_markup(texts):
    cues = [Cue(i, i + 1, text) for i, text in enumerate(texts)]
    shown = sum(bool(text.replace("\0", "").strip()) for text in texts)
    for text in webvtt(cues), srt(cues):
        assert text.count("-->") == text.count("\n\n") == shown
        assert not re.search(r"<[/\w]", text)
    assert not re.search(r"[{}]|\\\w", srt(cues))
