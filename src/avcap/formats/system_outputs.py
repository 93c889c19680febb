"""One system's output, with its clip names resolved to the ids of the references."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from avcap.core.errors import UserError, some
from avcap.formats.clip_names import ClipNames
from avcap.formats.columns import Columns
from avcap.formats.outputs import Hypothesis, NbestFile


class SystemOutput(Mapping[str, list[Hypothesis]]):
    """Clip id -> hypotheses, from one or more files. A clip that occurs twice, even under two names, is an error."""

    def __init__(self, paths: Sequence[Path], names: ClipNames | None = None, columns: Columns | None = None) -> None:
        self.name = " + ".join(map(str, paths))
        self._files = [NbestFile(path, columns) for path in dict.fromkeys(paths)]
        self._places: dict[str, tuple[NbestFile, str]] = {}
        for file in self._files:
            for name, clip in (names or ClipNames(())).resolve_all(file, file.has_image_ids).items():
                if clip in self._places:
                    earlier, _ = self._places[clip]
                    problem = "names one clip twice" if earlier is file else f"repeats clips of {earlier.path}"
                    raise UserError(f"{file.path} {problem}, such as {clip!r}. Give each clip one entry.")
                self._places[clip] = file, name

    def first_captions(self, clips: Collection[str] | None = None) -> dict[str, str]:
        return {clip: self[clip][0].caption for clip in self if clips is None or clip in clips}

    def check_not_references(self, references: Mapping[str, Sequence[str]]) -> None:
        """Catch a file with both references and predictions in which the references were read as the predictions."""
        for file in filter(lambda file: file.other_text, self._files):
            names = {clip: name for clip, (own, name) in self._places.items() if own is file and clip in references}
            if names and all(file[name][0].caption.strip() in references[clip] for clip, name in names.items()):
                raise UserError(
                    f"The captions read from {file.path} are the references themselves, and it also has "
                    f"{some(file.other_text)}. Call the system's column 'prediction', and the references' 'reference'."
                )

    def __getitem__(self, clip: str) -> list[Hypothesis]:
        file, name = self._places[clip]
        return file[name]

    def __contains__(self, clip: object) -> bool:
        return clip in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
