"""Training and search beside the textbook loop, and the audio codebook beside scikit-learn.

The model is the paper's largest: VGG-16, C3D and MFCC with a BLSTM. It has MSVD's captions, and random features.
avcap's training includes what the baseline leaves out: batching, dropout, clipping and the moving average.
"""

import random
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from harness import Row, isolated, started, target_for, timed

from avcap.models.vocabulary import EOS, Vocabulary
from avcap.settings.captioner import ModelSettings, Reading, SearchSettings, TrainingSettings
from avcap.settings.hardware import Hardware, usable_cores

MODALITIES = [(15, 4096, "projection"), (15, 4096, "projection"), (20, 260, "blstm")]  # vectors, width, layer
PLAIN_BATCH = 128
BEAM, STEPS = 100, 12
REPEATS = 3  # of each side's search, which is short
CODEBOOK, FRAMES = 4096, 20_480  # at scale 10, the largest sample that a codebook of this size takes


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    everything = {}
    for line in (data / "msvd/sents_train_lc_nopunc.txt").read_text(encoding="utf-8").splitlines():
        clip_id, *words = line.split()
        everything.setdefault(clip_id, []).append(words[:30])
    vocabulary = Vocabulary().extended((caption for own in everything.values() for caption in own), 1)
    captions = dict(enumerate(islice(cycle(everything.values()), 60 * scale)))

    steps, clips = 4 * scale, 24 * scale
    plain_training = isolated(usual_training, vocabulary, captions, steps, device, size=steps * PLAIN_BATCH)
    plain_search = isolated(usual_search, vocabulary, clips // 3, device, size=clips // 3)
    for precision in "auto", "float32":
        hardware = Hardware(device=device, precision=precision, threads=usable_cores())
        ours = isolated(training, vocabulary, captions, hardware)
        size, note = sum(map(len, captions.values())), f"{len(vocabulary):,} words"
        target = target_for(ours.result, device, 5, 5, 10, gpu=10)
        yield Row(f"training, {ours.result}", size, "captions", ours, plain_training, target, note)
        if precision == "auto":
            ours = isolated(partial(training, captions_per_clip=10), vocabulary, captions, hardware)
            yield Row("the same with `captions_per_clip: 10`", size, "captions", ours, plain_training)
        ours = isolated(search, vocabulary, clips, hardware)
        target = target_for(ours.result, device, 4, 4, 7, gpu=10)
        yield Row(f"{BEAM}-best search, {ours.result}", clips, "clips", ours, plain_search, target, f"{STEPS} steps")

    frames = isolated(cepstra, sorted(data.glob("grid/**/*.mp4")), FRAMES * min(scale, 10)).result
    ours, plain = isolated(codebook, frames, device), isolated(usual_codebook, frames)
    note = f"{CODEBOOK:,} words; squared error {ours.result:.3f}, and {plain.result:.3f} with scikit-learn's KMeans"
    yield Row("audio codebook", len(frames), "frames", ours, plain, note=note)


def random_features(clips: int) -> list[np.ndarray]:
    draw = np.random.default_rng(0)
    return [draw.standard_normal((clips, vectors, width), np.float32) for vectors, width, _ in MODALITIES]


def our_system(vocabulary: Vocabulary, clips: int, hardware: Hardware, trains: bool = False):
    from avcap.models.trained_model import Input, TrainedModel

    runtime = started(hardware, trains)
    inputs = [Input(name="x", width=width, features={}, reading=Reading(layer=layer)) for _, width, layer in MODALITIES]
    system = TrainedModel.untrained(inputs, vocabulary, ModelSettings())
    system.captioner.to(runtime.device).eval()
    return system, dict(enumerate(zip(*random_features(clips), strict=True))), runtime


def training(vocabulary: Vocabulary, captions: dict, hardware: Hardware, **changes: int) -> str:
    from avcap.training.examples import Examples
    from avcap.training.trainer import Trainer

    system, features, runtime = our_system(vocabulary, len(captions), hardware, trains=True)
    settings = TrainingSettings(optimiser="rmsprop", **changes)
    trainer = Trainer(system.captioner, settings, runtime)
    trainer.run_epoch(Examples(system, features, dict(islice(captions.items(), 60)), settings), 0, "warm-up")
    with timed():
        trainer.run_epoch(Examples(system, features, captions, settings), 1, "training")
    return runtime.precision


def search(vocabulary: Vocabulary, clips: int, hardware: Hardware) -> str:
    from avcap.decoding.generate import generate

    system, features, runtime = our_system(vocabulary, clips, hardware)
    system.captioner.output.bias.data[EOS] = -1000  # so that no caption is dropped, and no clip stops early
    settings = SearchSettings(nbest=BEAM, beam=BEAM, max_words=STEPS - 1)
    list(generate(system, dict(islice(features.items(), 8)), settings, runtime))
    for _ in range(REPEATS):
        with timed():
            list(generate(system, features, settings, runtime))
    return runtime.precision


def usual_model(vocabulary: Vocabulary, clips: int, device: str):
    import torch
    from baselines.textbook import Captioner

    torch.set_num_threads(usable_cores())
    if device != "cpu":
        torch.set_default_device(device)
    _, widths, layers = zip(*MODALITIES, strict=True)
    model = Captioner(widths, [layer == "blstm" for layer in layers], len(vocabulary))
    return model, [torch.from_numpy(x).to(device) for x in random_features(clips)]


def usual_training(vocabulary: Vocabulary, captions: dict, steps: int, device: str) -> None:
    import torch
    from baselines.textbook import stepwise_loss

    model, features = usual_model(vocabulary, PLAIN_BATCH, device)
    optimiser = torch.optim.RMSprop(model.parameters(), 1e-4, weight_decay=1e-5)
    rows, draw = [vocabulary.encode(caption) for own in captions.values() for caption in own], random.Random(0)

    def step() -> None:
        words = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in draw.sample(rows, PLAIN_BATCH)], True)
        optimiser.zero_grad()
        stepwise_loss(model, features, words).backward()
        optimiser.step()

    step()
    with timed():
        for _ in range(steps):
            step()


def usual_search(vocabulary: Vocabulary, clips: int, device: str) -> None:
    from baselines.textbook import beam_search

    model, features = usual_model(vocabulary, 1, device)
    beam_search(model, features, BEAM, STEPS, False)
    for _ in range(REPEATS):
        with timed():
            for _ in range(clips):
                beam_search(model, features, BEAM, STEPS, False)


def cepstra(videos: list[Path], count: int) -> np.ndarray:
    """Frames as the bag of audio words sees them, each value scaled to a deviation of 1."""
    from avcap.core.clips import Source
    from avcap.encoders.catalog import make_encoder
    from avcap.encoders.extract import audio_features
    from avcap.media.audio import read_audio

    clips = []
    for _, entry in audio_features(
        list(map(str, videos)), make_encoder("boaw", {}), lambda path: read_audio(Source(path)), Hardware()
    ):
        clips.append(entry.values)
        if sum(map(len, clips)) >= count:
            break
    frames = np.concatenate(clips)[:count].astype(np.float32)
    return frames / frames.std(0)


def codebook(frames: np.ndarray, device: str) -> float:
    import torch

    from avcap.models.codebook import fit_codebook, nearest

    runtime = started(Hardware(device=device, threads=usable_cores()))
    words, scale = (torch.zeros(*shape, frames.shape[1], device=runtime.device) for shape in ([CODEBOOK], []))
    with timed():
        fit_codebook(words, scale, [frames], np.random.default_rng(0))
    vectors = torch.from_numpy(frames).to(runtime.device) * scale
    return (vectors - words[nearest(vectors, words)[:, 0]]).square().sum(1).mean().item()


def usual_codebook(frames: np.ndarray) -> float:
    from sklearn.cluster import KMeans

    from avcap.models.codebook import ITERATIONS

    # Its last pass, which only assigns the frames, counts as a round.
    peer = KMeans(CODEBOOK, init="random", n_init=1, max_iter=ITERATIONS - 1, tol=0, random_state=0)
    with timed():
        peer.fit(frames)
    return peer.inertia_ / len(frames)
