"""A server's address. Planning checks it, so it is apart from the client, which is slow to import."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def _base_url(url: str) -> str:
    """No message repeats the address, since a faulty one may hold a secret."""
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not parts.path.isprintable():
        raise ValueError("write the whole address, such as http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("the address is recorded, so it may hold no password or query. Put the key in OPENAI_API_KEY")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return parts._replace(path=path or "/v1").geturl()


ServerUrl = Annotated[str, AfterValidator(_base_url)]
