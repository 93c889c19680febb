"""Transcription against transformers' plain `generate` with the same Whisper, and what it adds to `avcap.caption`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Row, isolated, started, timed

from avcap.core.clips import Source
from avcap.hearing.weights import SPEECH_MODEL, whisper_folder
from avcap.media.audio import read_audio
from avcap.settings.hardware import Hardware, usable_cores

NEEDS_HUB = True
TALKS = ("video176", "video2262", "video676", "video9560")  # 10 to 13 s of continuous speech each


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    hardware = Hardware(device=device, threads=usable_cores())
    talks = [data / f"scenes/{name}.mp4" for name in TALKS] * scale
    noises = sorted(data.glob("esc10/sounds/4-*"))[::20] * scale
    for job, files in ("transcribing speech", talks), ("transcribing noise", noises):
        ours, plain = isolated(tuned, files, talks[0], hardware), isolated(usual, files, talks[0], hardware)
        note = f"words: {len(' '.join(ours.result).split())} against {len(' '.join(plain.result).split())}"
        yield Row(job, len(files), "clips", ours, plain, note=note, as_rate=False)
    heard, deaf = (isolated(captions, talks, hardware, no_speech) for no_speech in (False, True))
    yield Row("captions with speech", len(talks), "clips", heard, deaf, note="against --no-speech", as_rate=False)


def tuned(files: list[Path], warm_up: Path, hardware: Hardware) -> list[str]:
    from avcap.hearing.speech import Transcriber

    transcriber = Transcriber(started(hardware))
    transcriber.segments(Source(str(warm_up), end=2))
    with timed():
        return [" ".join(x.text for x in transcriber.segments(Source(str(file)))) for file in files]


def usual(files: list[Path], warm_up: Path, hardware: Hardware) -> list[str]:
    from transformers import AutoTokenizer, WhisperFeatureExtractor, WhisperForConditionalGeneration

    runtime, folder = hardware.start(), whisper_folder(SPEECH_MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=runtime.dtype).to(runtime.device)
    extractor, tokenizer = WhisperFeatureExtractor(model.config.num_mel_bins), AutoTokenizer.from_pretrained(folder)

    def transcribe(source: Source) -> str:
        spectrum = extractor(read_audio(source)[:] / 32_768, sampling_rate=16_000, return_tensors="pt").input_features
        tokens = model.generate(spectrum.to(runtime.device, runtime.dtype), return_timestamps=True)
        return tokenizer.decode(tokens[0], skip_special_tokens=True)

    transcribe(Source(str(warm_up), end=2))
    with timed():
        return [transcribe(Source(str(file))) for file in files]


def captions(files: list[Path], hardware: Hardware, no_speech: bool) -> None:
    import avcap

    started(hardware)
    caption = partial(
        avcap.caption, no_speech=no_speech, sounds="none", device=hardware.device, threads=hardware.threads
    )
    caption(files[0])
    with timed():  # Whisper is loaded again in each call
        for _ in range(len(files) // len(TALKS)):
            caption(files[: len(TALKS)])
