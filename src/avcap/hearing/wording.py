"""What is heard, as sentences for a caption.

They follow fixed patterns. A small vision-language model that is shown a transcript ignores it or invents around it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from avcap.hearing.sounds import SoundEvent
from avcap.hearing.transcript import Word, segments_of, text_of

QUOTED_CHARACTERS = {"short": 100, "long": 400}
NAMED_SOUNDS = {"short": 3, "long": 6}


def labels_of(events: Iterable[SoundEvent]) -> list[str]:
    """Each label once. Those that last longest come first."""
    windows = Counter(label for event in events for label in event.labels)
    return [label for label, _ in windows.most_common()]


def sound_names(labels: Iterable[str]) -> list[str]:
    """Labels as running text: "Baby cry, infant cry" becomes "baby cry", and "sea_waves" becomes "sea waves"."""
    names = (re.sub(r",.*|\s*\(.*", "", label).replace("_", " ").strip().lower() for label in labels)
    return [name for name in dict.fromkeys(names) if name]


def with_heard(seen: str, words: Sequence[Word], labels: Sequence[str], length: str) -> str:
    """The description of the picture, which may be empty, followed by one of the speech and one of the sounds."""
    heard = []
    if words:
        heard.append(f"Someone says, “{_quotation(words, QUOTED_CHARACTERS[length])}”")
    if names := sound_names(labels)[: NAMED_SOUNDS[length]]:
        heard.append(f"Sounds include {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}.")
    if heard and seen[-1:].isalnum():
        seen += "."
    return " ".join([seen, *heard]).strip()


def _quotation(words: Sequence[Word], limit: int) -> str:
    """The opening words, up to the end of a sentence if that keeps a fair share. Ellipses mark a broken sentence."""
    count = 1
    while count < len(words) and len(text_of(words[: count + 1])) <= limit:
        count += 1
    kept = list(words[:count])
    if count < len(words):
        whole = [word for segment in segments_of(words[: count + 1])[:-1] for word in segment.words]
        kept = whole if len(text_of(whole)) >= limit / 3 else kept
    text = text_of(kept).rstrip(",;:、，")
    return "…" * text[:1].islower() + text + "…" * text[-1:].isalnum()
