"""The share of test clips whose caption is exactly a reference, for data sets whose captions are class names.

python benchmarks/exact_captions.py results/esc10/EXPERIMENT
"""

import argparse
import json
from pathlib import Path

from avcap.formats.outputs import read_output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path)
    folder = parser.parse_args().experiment
    references = json.loads((folder / "selection.json").read_bytes())["captions"]["test"]
    for path in sorted(folder.glob("captions/*/*.test.jsonl")):
        captions = read_output(path)
        right = sum(captions[clip_id] in own for clip_id, own in references.items())
        print(f"{path.parent.name}: {right} of {len(references)}, {right / len(references):.1%}")


if __name__ == "__main__":
    main()
