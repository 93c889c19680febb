"""Finding out which kind of model a name stands for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avcap.captioning.model import Model
from avcap.captioning.remembered import Remembered
from avcap.captioning.smolvlm import SmolVlm
from avcap.captioning.trained import Trained
from avcap.core.errors import UserError, some
from avcap.models.trained_model import DESCRIPTION
from avcap.pretrained.smolvlm_frames import DEFAULT_WEIGHTS
from avcap.retrieval.folder import DESCRIPTION as MEMORY

DEFAULT = DEFAULT_WEIGHTS
HUB_FAMILY = "HuggingFaceTB/SmolVLM"  # any other name is more likely a mistyped folder


def open_model(name: str | Path, search: Mapping[str, Any], trust_code: bool) -> Model:
    folder = Path(name)
    if (folder / DESCRIPTION).is_file():
        return Trained(folder, search, trust_code)
    if (folder / MEMORY).is_file():
        return Remembered(folder, trust_code)
    if (folder / "config.json").is_file() or folder.as_posix().startswith(HUB_FAMILY):
        return SmolVlm(folder.as_posix())
    if not folder.is_dir():
        raise UserError(f"There is no model folder {folder}.")
    inside = [str(file.parent) for name in (DESCRIPTION, MEMORY) for file in sorted(folder.glob(f"*/{name}"))]
    hint = f" These are: {some(inside)}." if inside else ""
    raise UserError(f"{folder} is not a model folder: it has no {DESCRIPTION} or {MEMORY}.{hint}")
