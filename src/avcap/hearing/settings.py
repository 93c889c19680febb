"""The options of `avcap caption` that say what is listened for."""

import re

from pydantic import field_validator

from avcap.core.errors import did_you_mean
from avcap.core.settings import Settings
from avcap.hearing.weights import SOUND_MODEL, SPEECH_MODEL


class HearingSettings(Settings):
    no_speech: bool = False
    language: str | None = None  # None detects it
    speech_model: str = SPEECH_MODEL
    sounds: str = SOUND_MODEL  # or "none"

    @field_validator("language")
    @classmethod
    def _as_whisper_names_it(cls, language: str) -> str:
        """Also takes a name, such as German, and a tag with a region, such as de-CH."""
        from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

        name = re.split("[-_]", language.strip().lower())[0]
        if name not in LANGUAGES and name not in TO_LANGUAGE_CODE:
            hint = did_you_mean(name, TO_LANGUAGE_CODE)
            raise ValueError(f"Whisper has no such language. Give a code such as en, de or ja.{hint}")
        return TO_LANGUAGE_CODE.get(name, name)
