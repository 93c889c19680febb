"""Whisper on one window of up to 30 seconds: its language, its words and their times."""

import zlib
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from avcap.core.errors import UserError
from avcap.encoders.hub import read_json, tensor_reader
from avcap.encoders.transformer import Checkpoint
from avcap.encoders.whisper import SAMPLES_PER_STATE, Whisper
from avcap.formats.model_folder import reading
from avcap.hearing.alignment import token_starts
from avcap.hearing.transcript import UNSPACED, Word
from avcap.hearing.weights import SPEECH_MODEL, whisper_folder
from avcap.hearing.whisper_decoder import LayerCache, WhisperDecoder
from avcap.kernels.runtime import Runtime

WINDOW_SECONDS = 30
WINDOW = WINDOW_SECONDS * Whisper.rate_hz
MAX_TOKENS_PER_SECOND = 15  # scripts that Whisper spells byte by byte come near it
# The limits of Radford et al. (2022), section 4.5, past which a transcript is taken for a guess or a loop.
MIN_LOG_PROBABILITY, MAX_NO_SPEECH_PROBABILITY, MAX_COMPRESSION = -1.0, 0.6, 2.4
SURE_OF_LANGUAGE = 0.8


class Decoded(NamedTuple):
    tokens: list[int]  # the last is the end token
    log_probabilities: list[float]
    attention: list[Tensor]  # that predicted each token


class Recogniser:
    def __init__(self, model: str, runtime: Runtime) -> None:
        self._model, folder = model, whisper_folder(model)
        encoder = Whisper(model="whisper", weights=str(folder), frames_per_vector=1, padded=True)
        self._encode = encoder.load(runtime).embed
        config, generation = read_json(folder / "config.json"), read_json(folder / "generation_config.json")
        if "lang_to_id" not in generation:
            raise UserError(f"{model} is not a multilingual Whisper model, such as {SPEECH_MODEL}.")
        with reading(folder, "its configuration"):
            saved = Checkpoint(tensor_reader(folder, "model."), runtime) / "decoder"
            self._decoder = WhisperDecoder(saved, config, generation["alignment_heads"])
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._languages = {name.strip("<|>"): token for name, token in generation["lang_to_id"].items()}
            self._start, self._end = generation["decoder_start_token_id"], generation["eos_token_id"]
            self._task = [generation["task_to_id"]["transcribe"], generation["no_timestamps_token_id"]]
            self._no_speech = generation["no_timestamps_token_id"] - 1  # its name differs between releases
            self._max_tokens = config["max_target_positions"] - 4
            # Control tokens all follow the end token. The rest of the list is symbols that are never spoken.
            self._suppressed = [token for token in generation["suppress_tokens"] if token < self._end]

    @torch.inference_mode()
    def recognise(self, samples: np.ndarray, language: str | None, previous: str | None) -> tuple[list[Word], str]:
        """The words, timed from the window's start, and their language. If in doubt, that is the `previous` one."""
        if language and language not in self._languages:
            raise UserError(f"{self._model} does not know the language {language!r}.")
        padded = np.pad(samples, (0, WINDOW))[:WINDOW]
        caches = self._decoder.start(torch.from_numpy(self._encode(padded)))
        logits = self._decoder.step(caches, self._start)[0]
        language = language or self._language(logits, previous)
        for token in (self._languages[language], self._task[0]):
            self._decoder.step(caches, token)
        limit = min(self._max_tokens, MAX_TOKENS_PER_SECOND * (len(samples) // Whisper.rate_hz + 2))
        decoded = self._decode([replace(cache) for cache in caches], limit, may_repeat=True)
        if self._is_loop(decoded):
            decoded = self._decode(caches, limit, may_repeat=False)
        is_doubted = logits.softmax(0)[self._no_speech] > MAX_NO_SPEECH_PROBABILITY
        if is_doubted and fmean(decoded.log_probabilities) < MIN_LOG_PROBABILITY:
            return [], language
        return self._timed_words(decoded, -(-len(samples) // SAMPLES_PER_STATE)), language

    def _language(self, logits: Tensor, previous: str | None) -> str:
        probability, index = logits[list(self._languages.values())].softmax(0).max(0)
        return previous if previous and probability < SURE_OF_LANGUAGE else list(self._languages)[index]

    def _decode(self, caches: list[LayerCache], max_tokens: int, may_repeat: bool) -> Decoded:
        """Greedy search. A beam of five got fewer of GRID's words right."""
        decoded, token = Decoded([], [], []), self._task[1]
        while token != self._end:
            logits, attention = self._decoder.step(caches, token)
            logits = logits[: self._end + 1]
            logits[self._suppressed + ([] if may_repeat else _repeating(decoded.tokens))] = -torch.inf
            token = int(logits.argmax()) if len(decoded.tokens) < max_tokens else self._end
            decoded.tokens.append(token)
            decoded.log_probabilities.append(float(logits.log_softmax(0)[token]))
            decoded.attention.append(attention)
        return decoded

    def _is_loop(self, decoded: Decoded) -> bool:
        text = self._tokenizer.decode(decoded.tokens).encode()
        return len(text) > MAX_COMPRESSION * len(zlib.compress(text))

    def _timed_words(self, decoded: Decoded, frames: int) -> list[Word]:
        attention = torch.stack(decoded.attention)[..., :frames].cpu().numpy()
        times = (token_starts(attention) * SAMPLES_PER_STATE / Whisper.rate_hz).tolist()
        words: list[Word] = []
        first = 0
        for end in range(1, len(decoded.tokens)):
            text = self._tokenizer.decode(decoded.tokens[first:end])
            if text.endswith("\ufffd"):  # the next token holds the rest of this character's bytes
                continue
            if not words or (words[-1].text.strip() and (text.startswith(" ") or UNSPACED.match(text))):
                words.append(Word(times[first], times[end], text))
            else:
                ends = times[end] if any(map(str.isalnum, text)) else words[-1].end  # punctuation spans the pause
                words[-1] = Word(words[-1].start, ends, words[-1].text + text)
            first = end
        return [word for word in words if word.text.strip()]


def _repeating(tokens: list[int]) -> list[int]:
    """The tokens that would complete a trigram for the second time."""
    return [tokens[i + 2] for i in range(len(tokens) - 2) if tokens[i : i + 2] == tokens[-2:]]
