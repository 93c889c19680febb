"""experiment.json: the versions, settings and data that made an experiment."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from avcap.core.atomic import write_text
from avcap.core.keys import digest
from avcap.plan.experiment import Plan
from avcap.records.lineage import versions_behind
from avcap.report.outline import Outline

FORMAT_VERSION = 1
# A URL inside a JSON string. The groups leave out its user, password and query.
URL = re.compile(r'(https?://)(?:[^/"]*@)?([^?"]*)(?:\?(?:\\.|[^"\\])*)?')


def setup_of(plan: Plan) -> dict[str, Any]:
    """The digests are the same for the same media, captions and splits, wherever the files are."""
    data = {
        name: {
            "clips": dict(Counter(clip.split for clip in own.dataset.clips)),
            "media": digest(own.shard_digests),
            "captions_and_splits": json.loads(own.selection_key)["contents"],
        }
        for name, own in plan.datasets.items()
    }
    # Cookies and addresses may hold secrets, and people share this file.
    settings = json.dumps(plan.settings.model_dump(mode="json", exclude={"download"}), ensure_ascii=False)
    return {
        "data": data,
        "settings": json.loads(URL.sub(r"\1\2", settings)),
    }


def write_setup(path: Path, outline: Outline, setup: Mapping[str, Any], results: Iterable[str]) -> None:
    versions = versions_behind(results, [Path("results", name) for name in setup["data"]])
    stored = {
        "format_version": FORMAT_VERSION,
        "versions": versions,
        **setup,
        "outline": outline.model_dump(mode="json"),
    }
    write_text(path, json.dumps(stored, indent=1, ensure_ascii=False) + "\n")
