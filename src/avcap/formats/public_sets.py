"""Recognising a public data set's annotations by their headers, and what the files leave unsaid.

The same rules serve CSV, JSON and Parquet copies. Panda-70M and Clotho need none: the usual headers cover them.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

YOUTUBE_WATCH = "https://www.youtube.com/watch?v="
_YOUTUBE_ID = r"(?P<youtube>[\w-]{11})"


@dataclass(frozen=True)
class PublicSet:
    name: str = ""
    signature: tuple[str, ...] = ()  # the plain headers that identify it
    columns: Mapping[str, str] = field(default_factory=dict)  # its own header for each standard column
    id_pattern: str = ""  # its named groups give the YouTube id, or cells such as `start`
    aliases: tuple[str, ...] = ()  # other names that people give a clip's file, as templates over those cells
    clip_seconds: float | None = None  # the length of every clip, if the file has no ends
    has_test_captions: bool = True

    def cells_from_id(self, clip_id: str) -> dict[str, str]:
        match = re.fullmatch(self.id_pattern, clip_id, re.ASCII) if self.id_pattern else None
        cells = match.groupdict() if match else {}
        return cells | {"url": YOUTUBE_WATCH + cells["youtube"]} if "youtube" in cells else cells


def _vatex(captions: str) -> PublicSet:
    return PublicSet(
        "VATEX",
        ("videoid", captions),
        {"caption": captions},
        id_pattern=rf"(?P<group>{_YOUTUBE_ID})_(?P<start>\d+)_(?P<end>\d+)",
        aliases=("{youtube}",),
        has_test_captions=False,  # in Chinese; the English ones were published later, in a file of their own
    )


LSMDC_HEADERS = ("clipid", "startaligned", "endaligned", "startextracted", "endextracted", "sentence")
PUBLIC_SETS = (
    _vatex("encap"),
    _vatex("chcap"),
    PublicSet(
        "ActivityNet Captions",
        ("timestamps", "sentences"),
        {"caption": "sentences"},
        id_pattern=f"v_{_YOUTUBE_ID}",
        aliases=("{youtube}",),
        has_test_captions=False,
    ),
    PublicSet(
        "YouCook2",
        ("recipetype", "segment", "sentence"),
        id_pattern=_YOUTUBE_ID,
        aliases=("v_{youtube}",),
        has_test_captions=False,
    ),
    # A clip shorter than two seconds was padded, so its file covers the extracted times, not the aligned ones.
    PublicSet(
        "LSMDC",
        LSMDC_HEADERS,
        {"start": "startextracted", "end": "endextracted"},
        id_pattern=r"(?P<group>.+)_[\d.]+-[\d.]+",
    ),
    PublicSet(
        "WebVid", ("videoid", "name", "contenturl"), {"caption": "name", "url": "contenturl"}, has_test_captions=False
    ),
    PublicSet(
        "AudioCaps",
        ("audiocapid", "youtubeid", "starttime"),
        {"id": "youtubeid"},
        id_pattern=_YOUTUBE_ID,
        aliases=("Y{youtube}", "{youtube}_{start}"),
        clip_seconds=10,
    ),
)
_NONE = PublicSet()


def recognise(names: Collection[str]) -> PublicSet:
    """The data set with these plain headers, or one with no name and no rules."""
    return next((known for known in PUBLIC_SETS if all(name in names for name in known.signature)), _NONE)
