"""The cache folder holds what is downloaded or built once. It is safe to delete, and may not exist yet."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("AVCAP_CACHE") or user_cache_path("avcap"))
