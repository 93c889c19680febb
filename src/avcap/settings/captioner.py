"""Settings of a captioner's architecture, training and beam search."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_serializer,
    model_validator,
)

from avcap.core.settings import Settings
from avcap.core.user_source import source_identity
from avcap.metrics.catalog import StandardMetric

MOST_SEARCHED_WORDS = 200
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
Rate = Annotated[float, Field(ge=0, lt=1)]
Layer = Literal["projection", "blstm", "none"]
Scaling = Literal["each", "shared", "none"]


class Reading(Settings):
    """How a captioner preprocesses and encodes one encoder's vectors. None of this changes the stored features."""

    pool: Literal["mean", "codebook"] | None = None  # reduces a clip to one vector
    codebook_size: PositiveInt = 4096
    assignment_share: Rate = 0  # a vector counts for its nearest codewords, up to this share of them; 0 means one
    pca: PositiveInt | None = None
    scaling: Scaling = "shared"  # after centring, divide by each dimension's own deviation, or by a shared one
    layer: Layer = "projection"
    augment: bool = False  # whether training varies the vectors, by the encoder's own `augmented`


def _built_in_or_class(*names: str) -> AfterValidator:
    def check(value: str) -> str:
        if value not in names and not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", value):
            raise ValueError(f"{value!r} is not {', '.join(names)}, or a class of your own as module:Class.")
        return value

    return AfterValidator(check)


def _typed(value: Any) -> Any:
    """A config's values arrive as text, for each setting's type to parse. Options have no types, so this guesses."""
    if isinstance(value, dict):
        return {key: _typed(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_typed(part) for part in value]
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", value, re.IGNORECASE):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return BOOLEANS.get(value.lower(), value) if isinstance(value, str) else value


class ModelSettings(Settings):
    decoder: Annotated[str, _built_in_or_class("attention", "show_and_tell")] = "attention"
    fusion: Annotated[str, _built_in_or_class("attention", "naive")] = "attention"
    # Keyword arguments for the user's own class.
    options: Annotated[dict[str, JsonValue], AfterValidator(_typed)] = Field(default_factory=dict)
    projection: PositiveInt = 512  # also the number of cells in each direction of a BLSTM
    cells: PositiveInt = 512
    embedding: PositiveInt = 256
    attention: PositiveInt = 256
    hidden_layer: bool = True  # whether g, the output layer's input, goes through a tanh as in the paper
    dropout: Rate = 0.3
    feature_dropout: Rate = 0.3
    modality_dropout: Rate = 0.2

    @property
    def user_classes(self) -> dict[str, str]:
        """The `module:Class` of the fusion or the decoder, by role. Empty if both are built in."""
        return {what: path for what, path in (("fusion", self.fusion), ("decoder", self.decoder)) if ":" in path}

    def code_key(self) -> dict[str, str]:
        """What the user's code adds to a key. It is read, but not imported."""
        identity = "".join(source_identity(path, what) for what, path in self.user_classes.items())
        return {"code": identity} if identity else {}

    @model_validator(mode="after")
    def _uses_the_fusion(self) -> Self:
        if "fusion" in self.user_classes and self.decoder != "attention":
            raise ValueError(f"the decoder {self.decoder} would not use {self.fusion}. Set its `fusion` to attention.")
        return self

    @model_serializer(mode="wrap")
    def _without_empty_options(self, serialise: Any) -> dict[str, Any]:
        """Models that were trained before `options` existed keep their keys."""
        return {key: value for key, value in serialise(self).items() if key != "options" or value}


class TrainingSettings(Settings):
    seed: NonNegativeInt = 0
    optimiser: Literal["adamw", "rmsprop"] = "adamw"
    learning_rate: PositiveFloat | None = None  # the default depends on the optimiser, as does that of weight_decay
    fine_tuning_rate: PositiveFloat = 3e-4  # the learning rate after pre-training
    weight_decay: NonNegativeFloat | None = None
    label_smoothing: Rate = 0.1
    averaging: Rate = 0.99
    batch_clips: PositiveInt = 32
    captions_per_clip: PositiveInt = 5
    max_epochs: PositiveInt = 200
    patience: PositiveInt = 4
    patience_updates: NonNegativeInt = 200
    select_by: Literal["loss", StandardMetric] = "loss"
    min_word_count: PositiveInt = 2
    max_words: PositiveInt = 30


class SearchSettings(Settings):
    nbest: Annotated[int, Field(ge=1, le=1000)] = 100
    beam: Annotated[int, Field(ge=1, le=1000)] = 100
    max_words: Annotated[int, Field(ge=1, le=MOST_SEARCHED_WORDS)] = 20
