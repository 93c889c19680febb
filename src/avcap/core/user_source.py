"""Checking and fingerprinting a user's `module:Class` without importing it.

A module with a network imports torch at its top, which planning must not do.
"""

import symtable
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from avcap.core.code_identity import files_identity, module_files
from avcap.core.errors import UserError, did_you_mean


def source_identity(path: str, what: str) -> str:
    """The `code_identity` of the module in `path`. Raises UserError if it lacks the class or is not valid Python."""
    module, _, name = path.partition(":")
    file = _find_file(module)
    if file is None and module.endswith(".py"):
        raise UserError(f"Cannot find the {what} {path!r}: leave out the .py.")
    if file is None:
        raise UserError(f"Cannot find the {what} {path!r}: there is no {module.replace('.', '/')}.py in {Path.cwd()}.")
    if file.suffix == ".py":
        source = file.read_bytes()
        try:
            names = symtable.symtable(source, str(file), "exec").get_identifiers()  # type: ignore[arg-type]
        except SyntaxError as error:
            raise UserError(f"Cannot use the {what} {path!r}: {error}") from error
        if name.partition(".")[0] not in names and b"import *" not in source:
            raise UserError(f"Cannot find the {what} {path!r}: {file} has no {name}.{did_you_mean(name, names)}")
    return files_identity(module_files(module, str(file)))


def _find_file(module: str) -> Path | None:
    """Searches where `import_class` will. `find_spec` of a dotted name would import the packages above it."""
    top, *parts = module.split(".")
    spec = find_spec(top) if top not in sys.modules or sys.modules[top].__spec__ else None
    spec = spec or PathFinder.find_spec(top, [str(Path.cwd())])
    for part in parts:
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, folders)
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None
