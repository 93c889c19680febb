"""A constructed set whose captions need picture and sound: MSR-VTT's pictures, and a colour that a GRID speaker says.

python benchmarks/colour_set.py build DATA/msrvtt-mini DATA/grid colours
avcap run --set "dataset={clips: colours/clips.csv, captions: colours/captions.csv}" --set systems=xclip,xclip+mfcc
python benchmarks/colour_set.py score results/colours/demo xclip+mfcc xclip
"""

import argparse
import json
import random
import re
import sys
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

from avcap.core.clips import SPLITS
from avcap.core.errors import UserError
from avcap.datasets.load import load_dataset
from avcap.formats.outputs import read_output
from avcap.formats.spreadsheet import write_csv
from avcap.formats.store import Store
from avcap.metrics.scorer import Scorer
from avcap.report.markdown import markdown_table
from avcap.settings.dataset import DatasetSettings
from avcap.settings.hardware import Hardware, usable_cores
from avcap.stages.coverage import read_selection

COLOURS = ("blue", "green", "red", "white")  # the second word of each GRID sentence
MARK = "overdub"  # comes before the spoken colour, and must be in no caption
PHRASE = re.compile(rf"\b{MARK}\b(?: ({'|'.join(COLOURS)})\b)?", re.IGNORECASE)


def build(pictures: Path, speech: Path, output: Path, seed: int) -> None:
    """Only tables are written. A soundtrack is used twice only when its split has run out of them."""
    seen, heard = (
        load_dataset(DatasetSettings(clips=folder / "clips.csv", captions=folder / "captions.csv"))
        for folder in (pictures.absolute(), speech.absolute())
    )
    if any(PHRASE.search(text) for texts in seen.captions.values() for text in texts):
        raise UserError(f"A caption in {pictures} has the word {MARK!r}, which is to mark the spoken colour.")
    clips, captions = [], []
    for split in SPLITS:
        sounds = sorted((clip for clip in heard.clips if clip.split == split), key=lambda clip: clip.id)
        random.Random(f"{seed} {split}").shuffle(sounds)
        own = sorted((clip for clip in seen.clips if clip.split == split), key=lambda clip: clip.id)
        for clip, sound in zip(own, cycle(sounds)):
            colours = set(heard.captions[sound.id][0].lower().split()).intersection(COLOURS)
            if len(colours) != 1:
                raise UserError(f"The transcript of {sound.id} in {speech} does not name one of GRID's colours.")
            ending = f"{MARK} {colours.pop()}"
            clips.append({"id": clip.id, "path": clip.video.location, "split": split, "audio": sound.audio.location})
            captions += [{"id": clip.id, "caption": f"{text.rstrip(' .')} {ending}"} for text in seen.captions[clip.id]]
        print(f"{split}: {len(own)} clips, {min(len(own), len(sounds))} distinct soundtracks")
    write_csv(output / "clips.csv", list(clips[0]), clips)
    write_csv(output / "captions.csv", list(captions[0]), captions)


def score(experiment: Path, fused: str, picture_only: str, split: str, hardware: Hardware) -> None:
    references = read_selection(experiment / "selection.json")[split]
    spoken = {clip_id: PHRASE.findall(texts[0]) for clip_id, texts in references.items()}
    if not all(spoken.values()):
        raise UserError(f"{experiment} was not run on the tables that `build` writes.")
    scorer = Scorer({i: [*map(without_phrase, texts)] for i, texts in references.items()}, ["cider"])
    said = {name: read_output(experiment / f"captions/{name}/beam.{split}.jsonl") for name in (picture_only, fused)}
    said[f"{fused}, sound removed"] = captions_without_sound(experiment, fused, list(references), hardware)

    ciders = {name: scorer.corpus({i: without_phrase(own[i]) for i in own})["cider"] for name, own in said.items()}
    rows = []
    for name, own in said.items():
        right = sum(PHRASE.findall(own[clip_id]) == colours for clip_id, colours in spoken.items()) / len(spoken)
        kept = f"{ciders[name] / ciders[picture_only]:.1%}" if ciders[picture_only] else "n/a"
        rows.append([name, f"{right:.1%}", f"{ciders[name]:.3f}", kept])
    commonest = max(sum(colours == [colour] for colours in spoken.values()) for colour in COLOURS) / len(spoken)
    print(f"{len(spoken)} {split} clips of a constructed set. The commonest colour is spoken in {commonest:.1%}.\n")
    print(markdown_table(["system", "colours right", "CIDEr of the rest", "of picture-only"], rows, text_columns=1))


def without_phrase(caption: str) -> str:
    return PHRASE.sub("", caption).strip()


def captions_without_sound(experiment: Path, system: str, clip_ids: list[str], hardware: Hardware) -> dict[str, str]:
    """Decoded as the workflow decoded it, from the same features, but as if no clip had sound."""
    from avcap.systems.catalog import open_folder
    from avcap.systems.folders import OpenOptions
    from avcap.systems.jobs import Inputs

    folder = experiment / "models" / system
    model = open_folder(folder, OpenOptions(trust_code=True))  # the user's own experiment
    hears = [encoder.modality == "audio" for encoder in model.encoders.values()]
    if all(hears) or not any(hears):
        raise UserError(f"{system} is not a system that both sees and hears.")
    inputs = json.loads((folder / "model.json").read_bytes())["inputs"]
    shards = [shards_with(entry["features"], experiment.resolve().parent) for entry in inputs]
    features = Inputs({}, shards).features(clip_ids)
    deaf = {i: [None if is_sound else x for is_sound, x in zip(hears, features[i], strict=True)] for i in clip_ids}
    runtime = hardware.model_copy(update={"precision": model.precision}).start()
    return {clip_id: hypotheses[0].caption for clip_id, hypotheses in model.load(runtime)(deaf)}


def shards_with(settings: Mapping[str, object], dataset: Path) -> list[Path]:
    for first in dataset.glob("features/*/1of*.h5"):
        with Store(first) as store:
            if store.settings == settings:
                return sorted(first.parent.glob(f"*{first.name.removeprefix('1')}"))
    raise UserError(f"{dataset / 'features'} no longer has the features of {settings['model']}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    building = verbs.add_parser("build", help="write clips.csv and captions.csv")
    for name in ("pictures", "speech"):
        building.add_argument(name, type=Path, help="a folder with clips.csv and captions.csv")
    building.add_argument("output", type=Path, help="a folder")
    building.add_argument("--seed", type=int, default=0)
    scoring = verbs.add_parser("score", help="score the colours and the rest of the sentence apart")
    scoring.add_argument("experiment", type=Path, help="results/DATASET/EXPERIMENT")
    for name in ("fused", "picture_only"):
        scoring.add_argument(name, help="a trained system's name")
    scoring.add_argument("--split", choices=["val", "test"], default="test")
    scoring.add_argument("--device", default="auto")
    given = parser.parse_args()
    try:
        if given.verb == "build":
            build(given.pictures, given.speech, given.output, given.seed)
        else:
            hardware = Hardware(device=given.device, threads=usable_cores())
            score(given.experiment, given.fused, given.picture_only, given.split, hardware)
    except (UserError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
