"""`avcap find`: search media files by what is seen and what is said."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from avcap.core.errors import UserError
from avcap.core.file_names import printable, readable
from avcap.core.locations import Paths, listed
from avcap.kernels.host import as_guest

if TYPE_CHECKING:
    from avcap.finding.ranking import Moment
    from avcap.finding.search import Found


@as_guest()
def find(
    query: str,
    paths: Paths,
    *,
    top: int | None = None,
    no_speech: bool = False,
    language: str | None = None,
    speech_model: str | Path | None = None,
    weights: str | Path | None = None,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
) -> "Found":
    """The clips and moments that best match `query`, in the files and folders, and any files that could not be read.

    A file is indexed the first time that it is searched. The index is kept in the cache.
    """
    from avcap.captioning.files import gather
    from avcap.core.settings import validated
    from avcap.finding.search import search
    from avcap.finding.settings import FindSettings
    from avcap.settings.hardware import given_hardware

    if not query.strip():
        raise UserError("The query is empty. Say what to look for.")
    models = {"speech_model": speech_model and str(speech_model), "weights": weights and str(weights)}
    given = {"top": top, "no_speech": no_speech, "language": language, **models}
    settings = validated(FindSettings, {name: value for name, value in given.items() if value is not None})
    hardware = given_hardware(device, precision, threads)
    files = gather([*map(Path, listed(paths))])
    return search(readable(query), files, settings, hardware)


def command(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="What is seen, or words that are said.")],
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", readable=False, help="Media files, or folders.")],
    top: Annotated[int | None, typer.Option(metavar="N", help="How many results to give. By default, 10.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object for each result.")] = False,
    no_speech: Annotated[bool, typer.Option("--no-speech", help="Search only the pictures.")] = False,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="The language of the speech. By default, it is detected.")
    ] = None,
    speech_model: Annotated[str | None, typer.Option(metavar="MODEL", help="Another multilingual Whisper.")] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Another SigLIP 2, by hub name or folder.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="For indexing: auto, cpu, cuda or cuda:N.")] = None,
    precision: Annotated[str | None, typer.Option(help="For indexing: auto or float32.")] = None,
    threads: Annotated[int | None, typer.Option(help="For indexing. By default, all cores.")] = None,
) -> None:
    """Find clips, and moments in long videos, by what is seen and what is said."""
    from avcap.captioning.status import tell

    found = find(
        query,
        paths,
        top=top,
        no_speech=no_speech,
        language=language,
        speech_model=speech_model,
        weights=weights,
        device=device,
        precision=precision,
        threads=threads,
    )
    for moment in found.moments:
        print(_as_json(moment) if as_json else _as_line(moment))
    for path, reason in found.problems.items():
        tell(f"{path}: {reason}")
    if not found.moments:
        tell("Nothing matches.")
    if found.problems:
        raise typer.Exit(1)


def _as_json(moment: "Moment") -> str:
    row = {"id": moment.id, "path": readable(str(moment.path)), "start": moment.start, "end": moment.end}
    return json.dumps(row | {"score": moment.score}, ensure_ascii=False)


def _as_line(moment: "Moment") -> str:
    line = f"{moment.score:6.3f}  {_clock(moment.start)}-{_clock(moment.end)}  {readable(str(moment.path))}"
    return printable(f'{line}  "{moment.speech}"' if moment.speech else line)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
