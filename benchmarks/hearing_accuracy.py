"""How well `avcap caption` hears: GRID's colours and digits, speech invented for ESC-10's noises, and its sounds.

The sounds are named by a small classifier that is trained here, to try the path that any classifier takes.
"""

import argparse
import csv
import re
import tempfile
from pathlib import Path

import torch
import transformers

from avcap.core.clips import Source
from avcap.hearing.sounds import SoundTagger
from avcap.hearing.speech import Transcriber
from avcap.hearing.transcript import text_of
from avcap.hearing.voice_activity import speech_regions
from avcap.hearing.weights import SPEECH_MODEL
from avcap.hearing.wording import labels_of
from avcap.kernels.host import tune_own_process
from avcap.media.audio import read_audio
from avcap.settings.hardware import Hardware

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
EPOCHS, BATCH = 40, 16


def clips(folder: Path, split: str) -> list:
    """Each clip's samples and caption."""
    with (folder / "captions.csv").open() as captions, (folder / "clips.csv").open() as table:
        texts = {row["id"]: row["caption"] for row in csv.DictReader(captions)}
        rows = [row for row in csv.DictReader(table) if row["split"] == split]
    return [(read_audio(Source(str(folder / row["path"])))[:], texts[row["id"]]) for row in rows]


def colours_and_digits(transcriber: Transcriber, spoken: list) -> str:
    """A digit counts as a numeral or as a word. Words that only sound alike, such as "read" and "to", do not."""
    right = 0
    for samples, sentence in spoken:
        tokens = re.findall(r"[a-z]+|\d", text_of(transcriber.words(samples)).lower())
        heard = {DIGITS[int(token)] if token.isdigit() else token for token in tokens}
        _, colour, _, _, digit, _ = sentence.split()
        right += (colour in heard) + (digit in heard)
    return f"GRID: {right} of {2 * len(spoken)} colours and digits"


def invented_speech(transcriber: Transcriber, noises: list) -> str:
    suspects = [samples for samples, _ in noises if speech_regions(samples, 30)]
    wrong = sum(bool(transcriber.words(samples)) for samples in suspects)
    return f"ESC-10: {len(suspects)} of {len(noises)} clips reach Whisper, and {wrong} get speech"


def train_classifier(examples: list, folder: str) -> None:
    torch.manual_seed(0)
    names, shape = sorted({name for _, name in examples}), {"num_mel_bins": 32, "max_length": 500}
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 96}
    config = transformers.ASTConfig(**shape, **sizes, frequency_stride=16, id2label=dict(enumerate(names)))
    model, extractor = transformers.ASTForAudioClassification(config), transformers.ASTFeatureExtractor(**shape)
    spectra = extractor([x / 32_768 for x, _ in examples], sampling_rate=16_000, return_tensors="pt").input_values
    labels, optimiser = torch.tensor([names.index(x) for _, x in examples]), torch.optim.AdamW(model.parameters())
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(labels)).split(BATCH):
            optimiser.zero_grad()
            model(spectra[batch].roll(int(torch.randint(500, ())), 1), labels=labels[batch]).loss.backward()
            optimiser.step()
    model.save_pretrained(folder)
    extractor.save_pretrained(folder)


def named_sounds(tagger: SoundTagger, noises: list) -> str:
    named = [(labels, name) for samples, name in noises if (labels := labels_of(tagger.events(samples)))]
    right = sum(labels == [name] for labels, name in named)
    return f"ESC-10: {len(named)} of {len(noises)} clips get a label, and {right} the right one"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds grid/ and esc10/")
    parser.add_argument("--split", default="val")
    parser.add_argument("--speech-model", default=SPEECH_MODEL)
    parser.add_argument("--only", choices=["speech", "sounds"])
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    tune_own_process()
    runtime, noises = Hardware(threads=options.threads).start(), clips(options.data / "esc10", options.split)
    if options.only != "sounds":
        transcriber = Transcriber(runtime, model=options.speech_model)
        print(invented_speech(transcriber, noises), flush=True)
        print(colours_and_digits(transcriber, clips(options.data / "grid", options.split)), flush=True)
    if options.only != "speech":
        with tempfile.TemporaryDirectory() as folder:
            train_classifier(clips(options.data / "esc10", "train"), folder)
            print(named_sounds(SoundTagger(runtime, folder), noises))


if __name__ == "__main__":
    main()
