"""`avcap caption`: captions and subtitles for anyone's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from avcap.core.locations import Paths, is_url, listed
from avcap.kernels.host import as_guest

if TYPE_CHECKING:
    from avcap.captioning.files import Captioned


@as_guest()
def caption(
    paths: Paths,
    models: Paths = (),
    output: str | Path | None = None,
    *,
    format: str | None = None,
    overwrite: bool = False,
    server: str | None = None,
    prompt: str | None = None,
    length: str | None = None,
    frames: int | None = None,
    language: str | None = None,
    no_speech: bool = False,
    speech_model: str | Path | None = None,
    sounds: str | Path | None = None,
    cut: str | None = None,
    window: float | None = None,
    utility: str | None = None,
    weights: Sequence[float] | None = None,
    scale: float | None = None,
    idf: str | Path | None = None,
    beam: int | None = None,
    trust_code: bool = False,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
) -> "Captioned":
    """Captions for the files and URLs, and for the files in the folders, with the reason for each that has none.

    They are also written to `output` as they come, and a later call with that output resumes. "-" prints them.
    With format="txt" and no output, each goes beside its clip.
    """
    from avcap.captioning.files import gather
    from avcap.captioning.outputs import open_output
    from avcap.captioning.settings import Cutting
    from avcap.captioning.urls import url_files
    from avcap.core.settings import validated
    from avcap.hearing.settings import HearingSettings
    from avcap.settings.hardware import given_hardware
    from avcap.systems.folders import OpenOptions

    if format and format.lower() == "txt" and cut in (None, "auto"):
        cut = "none"  # a trainer expects one caption for a clip
    cutting = validated(Cutting, _given(cut=cut, window=window))
    listeners = _given(speech_model=speech_model and str(speech_model), sounds=sounds and str(sounds))
    hearing = validated(HearingSettings, _given(language=language, no_speech=no_speech, **listeners))
    request = {"server": server, "prompt": prompt, "length": length, "frames": frames}
    fusion = {"utility": utility, "weights": weights, "scale": scale, "idf": idf}
    options = validated(OpenOptions, _given(trust_code=trust_code, beam=beam, **request, **fusion))
    hardware = given_hardware(device, precision, threads)
    urls = [name for name in listed(paths) if is_url(name)]
    local = [Path(name) for name in listed(paths) if not is_url(name)]
    files = gather(local) if local or not urls else []
    files += url_files(urls, beside=files)
    destination = open_output(None if output is None else Path(output), format, files, overwrite)

    # The slow imports come after the checks, so that a mistake in the arguments shows at once.
    from avcap.captioning.listening import Listener
    from avcap.captioning.run import Run
    from avcap.core.keys import digest
    from avcap.systems.catalog import open_models
    from avcap.systems.predictor import Predictor

    system = open_models(listed(models), options)
    if precision is None:
        hardware = hardware.model_copy(update={"precision": system.precision})
    system = system.at_precision(hardware.precision)
    recipe = digest([system.fingerprint(), options.fusion_key(), cutting, hardware.precision])
    # What a system has learnt from a data set is not added to, so that it gives the workflow's captions.
    heard_length = (length or "short") if system.reads == "clips" else None
    run = Run(Predictor(system, hardware), Listener(hearing, hardware), recipe, cutting, destination, heard_length)
    return run.caption(files)


def _given(**options: Any) -> Mapping[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH_OR_URL...", help="Media files, folders or URLs.")],
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="NAME", help="A hub name or a folder; several are fused by MBR. Else SmolVLM2."
        ),
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server, which is sent frames for --model.")
    ] = None,
    prompt: Annotated[str | None, typer.Option(metavar="TEXT", help="What a pretrained model is asked.")] = None,
    length: Annotated[str | None, typer.Option(metavar="short|long", help="A sentence, or a paragraph.")] = None,
    frames: Annotated[int | None, typer.Option(metavar="N", help="How many frames a pretrained model sees.")] = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Of the speech, such as en or de. By default, it is detected.")
    ] = None,
    no_speech: Annotated[bool, typer.Option("--no-speech", help="Do not transcribe speech.")] = False,
    speech_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A multilingual Whisper, by hub name or folder.")
    ] = None,
    sounds: Annotated[
        str | None, typer.Option(metavar="MODEL|none", help="An audio classifier. By default, an AudioSet tagger.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="jsonl|csv|txt|vtt|srt", help="By default, the output's suffix, or jsonl.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A file, or a folder for subtitles. The same command again resumes."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an output that holds something else.")
    ] = False,
    cut: Annotated[
        str | None,
        typer.Option(metavar="auto|scenes|windows|none", help="auto is scenes, for subtitles and for long files."),
    ] = None,
    window: Annotated[float | None, typer.Option(metavar="SECONDS", help="The longest part of a cut file.")] = None,
    utility: Annotated[
        str | None, typer.Option(metavar="bleu|meteor|cider", help="What MBR aims at. Several models default to bleu.")
    ] = None,
    weights: Annotated[list[float] | None, typer.Option("--weight", help="Give it once for each model.")] = None,
    scale: Annotated[float | None, typer.Option(help="Multiplies log-probabilities in MBR.")] = None,
    idf: Annotated[Path | None, typer.Option(help="Captions for CIDEr's IDF.")] = None,
    beam: Annotated[int | None, typer.Option(help="For trained systems. By default, the workflow's.")] = None,
    trust_code: Annotated[
        bool, typer.Option("--trust-code", help="Let a model import its encoders as module:Class, which runs code.")
    ] = False,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    precision: Annotated[str | None, typer.Option(help="auto or float32. By default, as the models learnt.")] = None,
    threads: Annotated[int | None, typer.Option(help="By default, all cores.")] = None,
) -> None:
    """Describe what is seen and heard in files, folders and URLs, as a table, text files or subtitles."""
    from avcap.captioning.status import tell

    done = caption(
        paths,
        models or (),
        output or (None if format and format.lower() == "txt" else "-"),
        format=format,
        overwrite=overwrite,
        server=server,
        prompt=prompt,
        length=length,
        frames=frames,
        language=language,
        no_speech=no_speech,
        speech_model=speech_model,
        sounds=sounds,
        cut=cut,
        window=window,
        utility=utility,
        weights=weights,
        scale=scale,
        idf=idf,
        beam=beam,
        trust_code=trust_code,
        device=device,
        precision=precision,
        threads=threads,
    )
    if done.problems:
        captioned = len({row.path for row in done.captions})
        tell(f"Files captioned: {captioned}. Files with a problem: {len(done.problems)}.")
        raise typer.Exit(1)
