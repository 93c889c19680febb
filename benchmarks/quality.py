"""How soon avcap reaches the textbook loop's best validation loss, and what the lower precision does to its scores.

Both learn from msrvtt-mini's SigLIP 2 and X-CLIP features, with one vocabulary and one definition of the loss.
Scale 10 is the whole training set, and only that run means much. Scale 1 is a tenth of it.
"""

import csv
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import Row, clock, isolated, started, timed

from avcap.formats.store import Store
from avcap.metrics.tokenizer import tokenize
from avcap.models.vocabulary import PAD, Vocabulary
from avcap.settings.captioner import ModelSettings, Reading, SearchSettings, TrainingSettings
from avcap.settings.hardware import Hardware, usable_cores

ENCODERS = ("siglip2", "xclip")
SETTINGS = TrainingSettings()
PLAIN_BATCH = 128
PLAIN_RATE = 1e-3  # it reaches a lower validation loss than 3e-4 or 2e-3, and sooner
CHECKS_PER_EPOCH, PATIENCE = 2, 3  # the baseline stops after that many checks without a gain


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    features, train, val = read(data / "msrvtt-mini", min(scale, 10) / 10)
    plain = isolated(usual, features, train, val, device)
    loss, epochs, seconds = plain.result
    for precision in "auto", "float32":
        hardware = Hardware(device=device, precision=precision, threads=usable_cores())
        ours = isolated(tuned, features, train, val, hardware)
        name, curve, scores = ours.result
        job, note = f"to the baseline's best loss, {name}", f"{loss:.3f} after {epochs:g} epochs; avcap"
        if reached := [(epoch, share) for epoch, (own, share) in enumerate(curve, 1) if own <= loss]:
            epoch, share = reached[0]
            sides = replace(ours, seconds=share * ours.seconds), replace(plain, seconds=seconds)
            target = 6 if name == "bfloat16" and scale >= 10 else None
            yield Row(job, len(train), "clips", *sides, target, f"{note} needs {epoch}", as_rate=False)
        else:
            yield Row(job, len(train), "clips", ours, target="missed", note=f"{note} never gets there", as_rate=False)
        note = f"{len(curve)} epochs; on {len(val)} validation clips: loss {min(curve)[0]:.3f}, "
        note += ", ".join(f"{metric} {value:.3f}" for metric, value in scores.items())
        yield Row(f"a whole training run, {name}", len(train), "clips", ours, note=note, as_rate=False)


def read(folder: Path, share: float) -> tuple[dict, dict, dict]:
    def rows(name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((folder / name).read_text(encoding="utf-8").splitlines()))

    captions = {}
    for row in rows("captions.csv"):
        captions.setdefault(row["id"], []).append(row["caption"])
    train, val = ([row["id"] for row in rows("clips.csv") if row["split"] == split] for split in ("train", "val"))
    train = train[: round(share * len(train))]
    features = {clip_id: [] for clip_id in train + val}
    for name in ENCODERS:
        with Store(folder / f"features/{name}.h5") as store:
            for clip_id, own in features.items():
                own.append(store[clip_id][()].astype(np.float32))
    return features, *({clip_id: captions[clip_id] for clip_id in split} for split in (train, val))


def tuned(features: dict, train: dict, val: dict, hardware: Hardware) -> tuple[str, list, dict[str, float]]:
    """The default training. For each epoch: its validation loss, and the share of the whole time that had passed."""
    from avcap.decoding.generate import generate
    from avcap.metrics.scorer import Scorer
    from avcap.models.trained_model import Input
    from avcap.training.fit import TrainingData, fit

    runtime, widths = started(hardware, trains=True), [vectors.shape[1] for vectors in next(iter(features.values()))]
    inputs = [Input(name=n, width=w, features={}, reading=Reading()) for n, w in zip(ENCODERS, widths, strict=True)]
    start = time.monotonic()
    with timed():
        fitted = fit(TrainingData(inputs, features, train, val), ModelSettings(), SETTINGS, runtime)
    whole, history = time.monotonic() - start, fitted.history
    assert fitted.system.vocabulary.words == vocabulary_of(train).words
    curve = [
        (own["val_loss"], 1 - sum(later["seconds"] for later in history[epoch:]) / whole)
        for epoch, own in enumerate(history, 1)
    ]
    lists = generate(fitted.system, {i: features[i] for i in val}, SearchSettings(nbest=1, beam=5), runtime)
    scores = Scorer(val, metrics=("bleu4", "cider")).corpus({clip_id: found[0].caption for clip_id, found in lists})
    return runtime.precision, curve, scores


def vocabulary_of(train: dict) -> Vocabulary:
    return Vocabulary().extended((tokenize(text) for own in train.values() for text in own), SETTINGS.min_word_count)


def usual(features: dict, train: dict, val: dict, device: str) -> tuple[float, float, float]:
    """The best loss for a word, and the epochs and seconds that it took. Only the updates are timed."""
    import torch
    from baselines.textbook import Captioner, stepwise_loss

    torch.set_num_threads(usable_cores())
    torch.manual_seed(0)
    vocabulary, places = vocabulary_of(train), {clip_id: place for place, clip_id in enumerate(features)}
    modalities = [torch.from_numpy(np.stack(own)).to(device) for own in zip(*features.values(), strict=True)]
    centred = [x - x[: len(train)].mean((0, 1)) for x in modalities]
    modalities = [x / x[: len(train)].std() for x in centred]
    model = Captioner([x.shape[2] for x in modalities], [False] * len(modalities), len(vocabulary)).to(device)
    optimiser = torch.optim.RMSprop(model.parameters(), PLAIN_RATE, weight_decay=1e-5)

    def examples(split: dict) -> list[tuple[int, torch.Tensor]]:
        rows = [(i, vocabulary.encode(tokenize(text))) for i, own in split.items() for text in own]
        return [(places[i], torch.tensor(words[: SETTINGS.max_words + 2])) for i, words in rows]

    def batches(chosen: list) -> Iterator[tuple[list[torch.Tensor], torch.Tensor]]:
        for start in range(0, len(chosen), PLAIN_BATCH):
            clips, rows = zip(*chosen[start : start + PLAIN_BATCH], strict=True)
            yield [x[list(clips)] for x in modalities], torch.nn.utils.rnn.pad_sequence(rows, True, PAD).to(device)

    learnt, held_out = examples(train), sorted(examples(val), key=lambda example: len(example[1]))
    words_held_out, checks, seconds = sum(len(row) - 1 for _, row in held_out), [], 0.0
    while True:
        for part in torch.randperm(len(learnt)).chunk(CHECKS_PER_EPOCH):
            start = clock()
            for batch, words in batches([learnt[place] for place in part.tolist()]):
                optimiser.zero_grad()
                stepwise_loss(model, batch, words).backward()
                optimiser.step()
            seconds += clock() - start
            with torch.no_grad():
                total = sum(
                    stepwise_loss(model, batch, words).item() * len(words) for batch, words in batches(held_out)
                )
            checks.append((total / words_held_out, (len(checks) + 1) / CHECKS_PER_EPOCH, seconds))
            if min(checks) not in checks[-PATIENCE:]:
                return min(checks)
