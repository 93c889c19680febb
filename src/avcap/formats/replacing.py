"""The rule that every verb follows for an output that exists.

It is replaced only if avcap wrote it with the same settings and nothing in it would be lost, or with --overwrite.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

from avcap.core.errors import UserError

STANDARD_OUTPUT = Path("-")
NOT_OURS = "exists, and avcap did not write it or it has been edited"
OTHER_SETTINGS = "exists, and was written with other models or settings"


def output_file(output: Path, inputs: Iterable[object]) -> Path:
    """The file to write, which is a link's target. Not even --overwrite replaces one of the `inputs`."""
    if output.is_dir():
        raise UserError(f"{output} is a folder. Name a file to write.")
    paths = (Path(path) for path in inputs if isinstance(path, str | Path))
    if output.exists() and any(path.exists() and path.samefile(output) for path in paths):
        raise UserError(f"{output} exists, and is one of the inputs. Change -o.")
    return output.resolve() if output.is_symlink() else output


def refusal(target: Path, overwrite: bool, loss: Callable[[Path], str | None]) -> str | None:
    """Why `target` may not be replaced. `loss` says what stands against replacing a file that is not empty."""
    if target.exists() and not target.is_file():
        return f"{target} is not a plain file. Change -o."
    if overwrite or not target.exists() or not target.stat().st_size:
        return None
    cause = loss(target)
    return cause and f"{target} {cause}. Change -o, or add --overwrite."
