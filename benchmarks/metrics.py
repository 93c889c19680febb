"""Speed and memory of the metrics and of MBR, each against its peer. It needs Java."""

import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from harness import AVCAP, Row, command, isolated, timed

from avcap.formats.outputs import NbestFile, write_nbest

UTILITIES = {"meteor": "METEOR's jar", "bleu": "sacrebleu", "cider": None}  # and their peers
PEER_PAIRS = 15_000

PYCOCOEVALCAP = """
import csv, json, sys
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

captions = {row["id"]: [row] for row in map(json.loads, open(sys.argv[1]))}
references = {}
for row in csv.DictReader(open(sys.argv[2], encoding="utf-8")):
    references.setdefault(row["id"], []).append(row)
references, captions = PTBTokenizer().tokenize(references), PTBTokenizer().tokenize(captions)
for scorer in Bleu(4), Meteor(), Rouge(), Cider():
    scorer.compute_score(references, captions)
"""


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    systems = [list(NbestFile(path).values()) for path in sorted(data.glob("msrvtt-mini/nbest/*.jsonl"))]
    with tempfile.TemporaryDirectory() as scratch:
        yield from all_pairs(systems, len(systems[0]) * scale, Path(scratch))
        yield from scoring(data / "outputs/msvd", scratch)
        yield from growth(systems[0], Path(scratch))


def repeated(lists: list, count: int, path: Path) -> Path:
    write_nbest(path, ((str(number), own) for number, own in enumerate(islice(cycle(lists), count))))
    return path


def all_pairs(systems: list[list], count: int, scratch: Path) -> Iterator[Row]:
    """avcap is timed on the whole of `mbr`, from files to choices. Only pairs of distinct captions count as work."""
    paths = [repeated(lists, count, scratch / f"system{k}.jsonl") for k, lists in enumerate(systems)]
    clips = [sorted({caption for own in lists for caption, _ in own}) for lists in zip(*systems, strict=True)]
    pairs = sum(len(captions) ** 2 for captions in islice(cycle(clips), count))
    draw = random.Random(0)
    sample = [draw.choices(captions, k=2) for captions in draw.choices(clips, k=PEER_PAIRS)]
    for utility, peer in UTILITIES.items():
        plain = isolated(peer_pairs, sample, utility, size=PEER_PAIRS) if peer else None
        yield Row(f"MBR with {utility}", pairs, "pairs", isolated(choose, paths, utility), plain, note=peer or "")


def choose(paths: list[Path], utility: str) -> None:
    from avcap import mbr

    for _ in range(2):  # the first run is a warm-up
        with timed():
            mbr(paths, utility)


def peer_pairs(sample: list[list[str]], utility: str) -> None:
    from pycocoevalcap.meteor.meteor import Meteor
    from sacrebleu import BLEU

    captions, references = ({n: [pair[side]] for n, pair in enumerate(sample)} for side in (0, 1))
    peer = Meteor() if utility == "meteor" else BLEU(effective_order=True)
    for _ in range(2):
        with timed():
            if utility == "meteor":
                peer.compute_score(references, captions)
            else:
                for caption, reference in sample:
                    peer.sentence_score(caption, [reference])


def scoring(folder: Path, scratch: str) -> Iterator[Row]:
    captions, references = folder / "scn_gan2017.jsonl", folder / "references.csv"
    caches = {"AVCAP_CACHE": scratch, "NUMBA_CACHE_DIR": scratch}
    cold, *warm = (command(*AVCAP, "score", captions, "--references", references, **caches) for _ in range(4))
    peer = command(sys.executable, "-c", PYCOCOEVALCAP, captions, references)
    clips, quickest = len(captions.read_bytes().splitlines()), min(warm, key=lambda run: run.seconds)
    yield Row("avcap score on MSVD", clips, "clips", quickest, peer, note="pycocoevalcap", as_rate=False)
    yield Row("avcap score with empty caches", clips, "clips", cold, as_rate=False)


def growth(lists: list, scratch: Path) -> Iterator[Row]:
    counts = len(lists), 10 * len(lists)
    paths = [repeated(lists, count, scratch / f"{count}.jsonl") for count in counts]
    for utility in UTILITIES:
        few, many = (command(*AVCAP, "mbr", "--utility", utility, "-o", scratch / "out", path) for path in paths)
        note = f"{many.megabytes / few.megabytes:.2f} times the memory of {counts[0]} clips"
        yield Row(f"avcap mbr with {utility}", counts[1], "clips", many, note=note, as_rate=False)
