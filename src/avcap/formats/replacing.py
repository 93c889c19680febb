"""When a command may replace an existing output file.

Without --overwrite, only if avcap wrote the file with the same settings and none of its content would be lost.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

from avcap.core.errors import UserError

STANDARD_OUTPUT = Path("-")
NOT_OURS = "exists, and avcap did not write it or it has been edited"
OTHER_SETTINGS = "exists, and was written with other models or settings"


def output_file(output: Path, inputs: Iterable[object]) -> Path:
    """The file to write, following a symbolic link. One of the `inputs` is refused, even with --overwrite."""
    if output.is_dir():
        raise UserError(f"{output} is a folder. Name a file to write.")
    paths = (Path(path) for path in inputs if isinstance(path, str | Path))
    if output.exists() and any(path.exists() and path.samefile(output) for path in paths):
        raise UserError(f"{output} exists, and is one of the inputs. Change -o.")
    return output.resolve() if output.is_symlink() else output


def refusal(target: Path, overwrite: bool, loss: Callable[[Path], str | None]) -> str | None:
    """An error message if `target` must be kept, else None. `loss` gives the reason to keep a non-empty file."""
    if target.exists() and not target.is_file():
        return f"{target} is not a plain file. Change -o."
    if overwrite or not target.exists() or not target.stat().st_size:
        return None
    cause = loss(target)
    return cause and f"{target} {cause}. Change -o, or add --overwrite."
