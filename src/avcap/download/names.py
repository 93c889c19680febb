"""Names for downloaded files."""

import json
import re
from hashlib import sha256


def file_name(label: str, *identity: object) -> str:
    """A name that is safe on any file system: a digest of `identity`, then the end of `label` for people to read."""
    digest = sha256(json.dumps(identity).encode()).hexdigest()[:16]
    return f"{digest}-{re.sub(r'[^A-Za-z0-9_.-]', '_', label)[-80:]}"
