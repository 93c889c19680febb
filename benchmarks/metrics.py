"""Speed and memory of the metrics and of MBR, each against its peer. It needs Java, and for BERTScore `bert-score`."""

import random
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

from harness import AVCAP, Row, command, isolated, timed

from avcap.formats.captions import read_captions
from avcap.formats.outputs import NbestFile, read_output, write_nbest

UTILITIES = {"meteor": "METEOR's jar", "bleu": "sacrebleu", "cider": None}  # and their peers
PEER_PAIRS = 15_000
BERTSCORE_CLIPS = 20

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
    if find_spec("bert_score"):
        yield bertscore(data / "outputs/msvd", BERTSCORE_CLIPS * scale, device)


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


def bertscore(folder: Path, count: int, device: str) -> Row:
    """Both sides are timed from loading the default model to the score."""
    captions = dict(islice(read_output(folder / "scn_gan2017.jsonl").items(), count))
    references = {clip: own for clip, own in read_captions(folder / "references.csv").items() if clip in captions}
    ours, peer = (isolated(side, captions, references, device) for side in (our_bertscore, peer_bertscore))
    return Row("BERTScore on MSVD", len(captions), "clips", ours, peer, note="bert-score")


def our_bertscore(captions: dict, references: dict, device: str) -> None:
    import avcap.embedding_metrics.token_encoder

    with timed():
        avcap.score(captions, references, metrics=["bertscore"], device=device)


def peer_bertscore(captions: dict, references: dict, device: str) -> None:
    from bert_score import score

    from avcap.embedding_metrics.bertscore import DEFAULT_MODEL
    from avcap.encoders.hub import hub_folder

    options = {
        "model_type": str(hub_folder(DEFAULT_MODEL, "vocab.json", "merges.txt")),
        "num_layers": 17,
        "device": device,
    }
    with timed():
        score(list(captions.values()), [references[clip] for clip in captions], **options)


def growth(lists: list, scratch: Path) -> Iterator[Row]:
    counts = len(lists), 10 * len(lists)
    paths = [repeated(lists, count, scratch / f"{count}.jsonl") for count in counts]
    for utility in UTILITIES:
        few, many = (
            command(*AVCAP, "mbr", "--utility", utility, "--overwrite", "-o", scratch / "out", path) for path in paths
        )
        note = f"{many.megabytes / few.megabytes:.2f} times the memory of {counts[0]} clips"
        yield Row(f"avcap mbr with {utility}", counts[1], "clips", many, note=note, as_rate=False)
