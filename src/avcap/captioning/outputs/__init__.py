"""Where captions go. An existing file is replaced only if avcap wrote it, and no edit or caption would be lost."""

from collections.abc import Sequence
from pathlib import Path

from avcap.captioning.files import MediaFile, sidecar_names
from avcap.captioning.outputs.base import FORMATS, SUBTITLES, TABLES, Output, Printed
from avcap.captioning.outputs.sidecars import Sidecars
from avcap.captioning.outputs.table import TableOutput
from avcap.core.errors import UserError
from avcap.formats.media_names import SUFFIX_RANKS
from avcap.formats.replacing import STANDARD_OUTPUT


def open_output(output: Path | None, form: str | None, files: Sequence[MediaFile], overwrite: bool) -> Output:
    suffix = output.suffix[1:].lower() if output and not output.is_dir() else ""
    implied = suffix if suffix in (*TABLES, *SUBTITLES) else None  # a .txt file may hold anything
    form = form.lower() if form else implied or "jsonl"
    if form not in FORMATS:
        raise UserError(f"There is no format {form!r}. Choose {', '.join(FORMATS)}.")
    if output is None:
        return Sidecars(form, _beside_each(files), None, overwrite) if form == "txt" else Output(form)
    if implied not in (None, form):
        raise UserError(f"The format is {form}, but {output} is named as {suffix}.")
    if form not in TABLES and len(files) > 1 and (suffix == form or output == STANDARD_OUTPUT):
        own = "subtitles" if form in SUBTITLES else "text file"
        raise UserError(f"Each of the {len(files)} files gets its own {own}. Name a folder for them with -o.")
    if output == STANDARD_OUTPUT:
        return Printed(form)

    output = output.resolve()  # a link is written through
    if f".{suffix}" in SUFFIX_RANKS or (output.exists() and any(output == file.path.resolve() for file in files)):
        raise UserError(f"{output} is a media file's name. Change -o.")
    if form in TABLES:
        if output.is_dir():
            raise UserError(f"{output} is a folder. Name a file to write, or choose --format txt, vtt or srt.")
        return TableOutput(form, output, files, overwrite)
    if suffix == form:
        return Sidecars(form, {files[0]: output}, None, overwrite)
    if output.is_file():
        raise UserError(f"{output} is a file. Name a folder for the .{form} files.")
    return Sidecars(form, {file: output / f"{file.subtitles}.{form}" for file in files}, output, overwrite)


def _beside_each(files: Sequence[MediaFile]) -> dict[MediaFile, Path]:
    """A URL's text file goes in the current folder."""
    folders: dict[Path, list[MediaFile]] = {}
    for file in files:
        folders.setdefault(file.path.parent.resolve(), []).append(file)
    targets: dict[MediaFile, Path] = {}
    for folder, own in folders.items():
        names = sidecar_names({folder / file.path.name: Path(file.path.name) for file in own})
        targets |= {file: folder / f"{names[folder / file.path.name]}.txt" for file in own}
    return targets
