"""The folder for what is downloaded or built once, and is safe to delete."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """It may not exist yet."""
    return Path(os.environ.get("AVCAP_CACHE") or user_cache_path("avcap"))
