"""What a pretrained model is shown, and what it is asked."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, StringConstraints

from avcap.core.settings import Settings

Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8000)]
Length = Literal["short", "long"]
FrameCount = Annotated[int, Field(ge=1, le=64)]

PROMPTS: dict[Length, str] = {
    "short": "Describe this video in one short sentence.",
    "long": "Describe this video in detail, in one paragraph.",
}
MAX_TOKENS: dict[Length, int] = {"short": 40, "long": 400}


class ShortCaption(NamedTuple):
    """SmolVLM2's settings for the default request; see short_caption.py. They are part of the key of finished work."""

    prompt: str = "What is happening? Answer in a few words."
    first_words: tuple[str, ...] = ("A", "An", "The", "Two", "Three", "Four", "Several", "Some")
    min_tokens: int = 9
    max_tokens: int = 20
    samples: int = 16  # if there is a reranker to choose among them
    temperature: float = 0.7
    min_p: float = 0.1  # a token needs this share of the likeliest one's probability
    logprob_weight: float = 0.003  # in reranking, against a weight of 1 for SigLIP 2's cosine


SHORT_CAPTION = ShortCaption()


class Prompting(Settings):
    prompt: Prompt | None = None
    length: Length | None = None
    frames: FrameCount = 3

    @property
    def text(self) -> str:
        return self.prompt or PROMPTS[self.length or "short"]

    @property
    def max_tokens(self) -> int:
        """The user's own prompt may ask for anything, so it gets the higher limit unless `length` says otherwise."""
        return MAX_TOKENS[self.length or ("long" if self.prompt else "short")]

    @property
    def is_default_request(self) -> bool:
        return self.prompt is None and self.length != "long"
