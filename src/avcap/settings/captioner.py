"""Settings of a captioner's architecture, training and beam search."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from avcap.core.settings import Settings
from avcap.metrics.catalog import StandardMetric

MOST_SEARCHED_WORDS = 200
Rate = Annotated[float, Field(ge=0, lt=1)]
Layer = Literal["projection", "blstm", "none"]
Scaling = Literal["each", "shared", "none"]


class Reading(Settings):
    """How a captioner preprocesses and encodes one encoder's vectors. None of this changes the stored features."""

    pool: Literal["mean", "codebook"] | None = None  # reduces a clip to one vector
    codebook_size: PositiveInt = 4096
    pca: PositiveInt | None = None
    scaling: Scaling = "shared"  # after centring, divide by each dimension's own deviation, or by a shared one
    layer: Layer = "projection"


class ModelSettings(Settings):
    decoder: Literal["attention", "show_and_tell"] = "attention"
    fusion: Literal["attention", "naive"] = "attention"
    projection: PositiveInt = 512  # also the number of cells in each direction of a BLSTM
    cells: PositiveInt = 512
    embedding: PositiveInt = 256
    attention: PositiveInt = 256
    hidden_layer: bool = True  # whether g, the output layer's input, goes through a tanh as in the paper
    dropout: Rate = 0.3
    feature_dropout: Rate = 0.3
    modality_dropout: Rate = 0.2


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
