"""The text that an experiment learns from, with names that change when its contents would."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from avcap.core.clips import Dataset, Source
from avcap.core.errors import UserError, did_you_mean
from avcap.core.fingerprints import content_of
from avcap.core.keys import as_key, digest, readable_key
from avcap.core.locations import is_url, split_location
from avcap.encoders.xclip import XClip
from avcap.formats.tables import plain_name
from avcap.project import public_datasets
from avcap.records.adoption import adopted_name, old_identity, old_weights_identity
from avcap.retrieval.dual_encoders import Aligned
from avcap.settings.hardware import Precision
from avcap.settings.texts import TextSettings


class TextPlan:
    def __init__(
        self,
        settings: TextSettings,
        dataset: Dataset,
        encoders: Iterable[Aligned],
        precision: Precision,
        folder: Path | None,
    ) -> None:
        """`folder` holds the data set's results."""
        self._folder = folder
        self.settings, self._dataset, self._precision = settings, dataset, precision
        self.towers = {self.tower_name(encoder): encoder for encoder in encoders}
        if settings.captions and not self.towers:
            raise UserError("texts.captions is set, but no system is a memory or has `pretrain_on_texts`.")
        self._files = [_identity(location, content_of) for location in settings.captions]

    @cached_property
    def captions(self) -> dict[str, dict[str, list[str]]]:
        """The captions of the data set's own clips, as "train" and "held_out"."""
        found: dict[str, dict[str, list[str]]] = {"train": {}, "held_out": {}}
        for clip in sorted(self._dataset.clips, key=lambda clip: clip.id):
            found["train" if clip.split == "train" else "held_out"][clip.id] = self._dataset.captions[clip.id]
        return found

    @cached_property
    def name(self) -> str:
        """The same for the same text, in any experiment."""
        if not self.towers:
            return "none"
        old = [_identity(own, lambda file: old_identity(Source(str(file)))) for own in self.settings.captions]
        name, old_name = (digest([files, self.captions], 8) for files in (self._files, old))
        return adopted_name(self._folder, name, old_name, "texts/{}")

    def tower_name(self, encoder: Aligned) -> str:
        name = readable_key(encoder.model, self.tower_key(encoder))
        old_name = readable_key(encoder.model, self._key(encoder, old_weights_identity(encoder)))
        return adopted_name(self._folder, name, old_name, "texts/*/{}.npy")

    def tower_key(self, encoder: Aligned) -> str:
        """Leaves out the encoder's frame settings, which do not affect its text tower."""
        guide = XClip(model="xclip", weights=self.settings.guide)
        return self._key(encoder, encoder.weights_identity() + guide.weights_identity())

    def _key(self, encoder: Aligned, weights: str) -> str:
        return as_key(
            version=1,
            encoder={"model": encoder.model, "weights": encoder.weights},
            weights=weights,
            texts=self.settings.model_dump(exclude={"captions"}),
            precision=self._precision,
        )


def _identity(location: str, of_file: Callable[[Path], str]) -> str:
    file, member = split_location(location)
    if not is_url(file) and Path(file).expanduser().is_file():
        return f"{of_file(Path(file).expanduser())} {member}"
    if is_url(file) or plain_name(location) in public_datasets():
        return location
    raise UserError(f"texts.captions: there is no file {file}.{did_you_mean(location, public_datasets())}")
