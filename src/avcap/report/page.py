"""The report of a run: one self-contained HTML file, which needs no network."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from avcap.core.atomic import write_text
from avcap.core.clips import Source
from avcap.formats.store import Store
from avcap.report import curves, results, spread
from avcap.report.gallery import LEAST_CHANGE, build_gallery
from avcap.report.outline import Outline
from avcap.report.players import PLAYED_SECONDS
from avcap.report.results import Results, ScoredRow, read_lines
from avcap.report.timing import Logs, duration, stage_times

TEMPLATES = Path(__file__).parent / "templates"
COLOURS_PER_MODALITY = 4  # as in page.css
MOST_REASONS, MOST_EXAMPLES = 8, 3


@dataclass(frozen=True)
class RunFiles:
    scores: Path
    summary: Path
    comparisons: Path
    selection: Path
    clips: Path
    captions: Mapping[tuple[str, str], Sequence[str]]  # of the shown split, by system and decoding
    attention: Mapping[str, Path]  # of the shown split, by system
    models: Mapping[str, Path]  # folders, by the title of their curves
    thumbnails: Sequence[Path]
    audio: Sequence[Path]
    logs: Logs
    other_summaries: Sequence[Path] = field(default=(), kw_only=True)  # for the outline's other data sets
    videos: Mapping[str, Source]  # the local files of the shown split, by clip


class Difference(NamedTuple):
    value: float
    p_value: float


def write_page(path: Path, outline: Outline, files: RunFiles, confidence: float) -> None:
    shown, validation = (Results(outline, files.summary, split) for split in (outline.split, "val"))
    rows = {row.system: row for row in shown.rows()}
    pairs = [(rows[a], rows[b]) for a, b in outline.sound_pairs if a in rows and b in rows]
    selection = json.loads(files.selection.read_bytes())
    with Store(*files.thumbnails) as pictures, Store(*files.audio) as sounds:
        gallery = build_gallery(
            selection["captions"][outline.split],
            {system: files.captions[system, row.shown_decoding] for system, row in rows.items()},
            files.attention,
            (pairs[0][0].system, pairs[0][1].system) if pairs else None,
            files.videos,
            pictures,
            sounds,
        )
    script = (TEMPLATES / "page.js").read_text(encoding="utf-8")
    page = _environment().get_template("page.html")
    text = page.render(
        outline=outline,
        version=version("avcap"),
        shown=shown,
        rows=rows,
        validation=validation if outline.split != "val" else None,
        elsewhere=dict(zip(outline.other_datasets, map(shown.elsewhere, files.other_summaries), strict=True)),
        dot_plots=list(spread.dot_plots(shown, validation, read_lines(files.scores))),
        confidence=confidence,
        sound_tests=list(_sound_tests(pairs, files.comparisons, outline.split)),
        sound_notes=list(results.attention_on_sound(outline, files.attention)),
        gallery=gallery,
        colours=_colours(outline.modalities),
        charts=curves.learning_curves(files.models),
        selection=selection,
        shortfalls=_shortfalls(files.clips),
        stages=list(stage_times(files.logs)),
        script=script,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )
    write_text(path, text)


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        results=results, curves=curves, spread=spread, least_change=LEAST_CHANGE, most_reasons=MOST_REASONS
    )
    environment.globals.update(played_seconds=PLAYED_SECONDS)
    environment.filters.update(
        number=results.number,
        duration=duration,
        thousands=lambda count: f"{int(count):,}",
        percent=lambda share: f"{100 * share:.1f}%",
        signed=lambda value, places: f"{value:+z.{places}f}".replace("-", "−"),
    )
    return environment


def _sound_tests(
    pairs: Sequence[tuple[ScoredRow, ScoredRow]], comparisons: Path, split: str
) -> Iterator[tuple[ScoredRow, ScoredRow, list[Difference | None]]]:
    """Each pair of systems, with its paired test for each metric. comparisons.csv has each pair in one order only."""
    tests = {}
    for line in read_lines(comparisons):
        if line["split"] == split:
            one, other = (line["system"], line["decoding"]), (line["baseline"], line["baseline_decoding"])
            value, p_value = float(line["difference"]), float(line["p_value"])
            tests[one, other, line["metric"]] = Difference(value, p_value)
            tests[other, one, line["metric"]] = Difference(-value, p_value)
    for hearing, deaf in pairs:
        differences = []
        for metric in hearing.lines:
            one, other = ((row.system, row.lines[metric]["decoding"]) for row in (hearing, deaf))
            differences.append(tests.get((one, other, metric)))
        yield hearing, deaf, differences


def _colours(modalities: Mapping[str, str]) -> dict[str, str]:
    """A CSS class for each encoder: cool colours for video encoders, and warm ones for audio encoders."""
    taken: Counter[str] = Counter()
    classes = {}
    for name, modality in sorted(modalities.items(), key=lambda item: item[1] == "audio"):
        classes[name] = f"{modality}{taken[modality] % COLOURS_PER_MODALITY}"
        taken[modality] += 1
    return classes


def _shortfalls(clips: Path) -> list[tuple[str, str, int, list[str]]]:
    """Clips that lack video or sound, grouped as (whether used, reason, count, some ids). Unused clips come first."""
    groups: dict[tuple[str, str], list[str]] = {}
    for line in read_lines(clips):
        if reason := line["reason"] or ("the sound is silence" if line["sound"] == "silent" else ""):
            groups.setdefault((line["used"], reason), []).append(line["id"])
    found = [(used, reason, len(ids), ids[:MOST_EXAMPLES]) for (used, reason), ids in groups.items()]
    return sorted(found, key=lambda group: (group[0] == "yes", -group[2]))
