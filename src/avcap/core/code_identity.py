"""A fingerprint of the source code of a user's own class, so that editing it reruns what depends on it."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path

from avcap.core.keys import digest


def code_files(kind: type) -> list[Path]:
    """The class's source file and the user's modules that it imports, directly or not. Empty for avcap's classes."""
    return module_files(kind.__module__, getattr(sys.modules.get(kind.__module__), "__file__", None))


def module_files(dotted_name: str, file: str | None) -> list[Path]:
    name, _, _ = dotted_name.partition(".")
    if name == "avcap" or not file or not file.endswith(".py"):
        return []
    path = Path(file).absolute()
    root = path.parents[dotted_name.count(".") + (path.name == "__init__.py")]
    # In site-packages, follow imports only within the class's own package: its neighbours are other people's libraries.
    is_installed = root.name in ("site-packages", "dist-packages")
    found, waiting = set(), [path]
    while waiting:
        if (path := waiting.pop()) in found or not path.is_file():
            continue
        found.add(path)
        for module in _imports(path, ".".join(path.relative_to(root).parent.parts)):
            parts = module.split(".")
            if parts[0] != "avcap" and (parts[0] == name or not is_installed):
                folders = [root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
                waiting += [folders[-1].with_name(f"{parts[-1]}.py"), *(folder / "__init__.py" for folder in folders)]
    return sorted(found)


def code_identity(kind: type) -> str:
    """A hash that ignores comments and formatting. Empty for avcap's own classes, which have a `version` instead."""
    return files_identity(code_files(kind))


def files_identity(files: list[Path]) -> str:
    return digest([ast.unparse(_parsed(file)) for file in files]) if files else ""


def _parsed(path: Path) -> ast.Module:
    with suppress(SyntaxError, ValueError):  # Python reports the error when the file is really imported
        return ast.parse(path.read_bytes())
    return ast.parse("")


def _imports(path: Path, package: str) -> Iterator[str]:
    for node in ast.walk(_parsed(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # a relative import outside any package
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
