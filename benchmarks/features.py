"""Features from video files to a feature file, beside the usual way. Loading the model is left out of the rates.

C3D always has random weights. With AVCAP_BENCHMARK_RANDOM_WEIGHTS=1 all networks do, and no hub is needed.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from baselines import plain_features
from harness import AVCAP, Measured, Row, command, isolated, started, target_for, timed

from avcap.core.clips import Source, Unavailable
from avcap.encoders.base import AudioEncoder
from avcap.encoders.catalog import make_encoder
from avcap.encoders.extract import audio_features, visual_features
from avcap.encoders.hub import hub_folder
from avcap.encoders.windows import read_windows
from avcap.formats.resumable import update_store
from avcap.formats.store import Store
from avcap.media.audio import read_audio
from avcap.media.pixels import Pixels
from avcap.settings.hardware import Hardware, usable_cores

RANDOM_WEIGHTS = "AVCAP_BENCHMARK_RANDOM_WEIGHTS"
HD_CLIP = "media/media3__edit_list_positive_shift.mp4"  # H.264, 1920x1080
# The title, what a vector describes, the clips at scale 1, the targets, and the plain network's GFLOP a vector.
NETWORKS = {
    "vgg16": ("VGG-16", "frames", 4, (2.2, 2.2, 4.2), 30.9),
    "siglip2": ("SigLIP 2", "frames", 4, (1.4, 2.5, 5), 35.4),
    "xclip": ("X-CLIP", "windows", 8, (1.4, 2.5, 5), 70.9),
    "c3d": ("C3D", "windows", 2, (2.2, 2.2, 3), 77.1),
}


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    videos = sorted(map(str, data.glob("msrvtt/clips/*.mp4")))
    peak = isolated(matrix_peak, device)
    gigaflop, precision = peak.result
    yield Row("matrix peak", round(gigaflop), "GFLOP", peak, note=f"large products in {precision}")

    with tempfile.TemporaryDirectory() as folder:
        for name, (title, unit, count, targets, vector_gigaflop) in NETWORKS.items():
            target = target_for(precision, device, *targets, gpu=3)
            is_random = name == "c3d" or bool(os.environ.get(RANDOM_WEIGHTS))
            weights = isolated(random_weights, name, Path(folder)).result if is_random else real_weights(name)
            title += ", random weights" if is_random else ""
            inputs = {title: list(islice(cycle(videos), count * scale))}
            if name == "vgg16":
                inputs[f"{title}, 1080p"] = [str(data / HD_CLIP)] * 2 * scale
            for job, clips in inputs.items():
                ours, plain = (
                    isolated(tuned, name, weights, clips, device),
                    isolated(usual, name, weights, clips, device),
                )
                # VGG-16's baseline goes through JPEG, so its vectors are no reference.
                exact = isolated(usual, name, weights, clips[:1], device, False) if name == "vgg16" else plain
                share = len(ours.result) * vector_gigaflop / ours.seconds / (gigaflop / peak.seconds)
                note = f"{share:.0%} of the peak; {agreement(ours, exact)}"
                yield Row(job, len(ours.result), unit, ours, plain, target if job == title else None, note)
            one_clip = [videos[0], "--set", "max_vectors=1", "--set", f"weights={weights}", "--device", device]
            start_up = command(*AVCAP, "features", *one_clip, "--encoder", name, "-o", f"{folder}/{name}.h5")
            yield Row(f"avcap features, {title}", 1, "vectors", start_up, note="start-up", as_rate=False)

    clips = list(islice(cycle(filter(has_sound, videos)), 50 * scale))
    ours, plain = isolated(tuned, "mfcc", None, clips, device), isolated(usual_mfcc, clips)
    exact = isolated(usual_mfcc, clips[:1])
    exact = replace(exact, result=exact.result[:-2])  # versions of FFmpeg differ on the padding after the last sample
    yield Row("MFCC", len(clips), "clips", ours, plain, 2, agreement(ours, exact))


def agreement(ours: Measured, exact: Measured) -> str:
    a, b = ours.result[: len(exact.result)], exact.result
    return f"least cosine {np.min((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)):.4f}"


def has_sound(clip: str) -> bool:
    with suppress(Unavailable):
        return bool(read_audio(Source(clip)))
    return False


def matrix_peak(device: str) -> tuple[float, str]:
    import torch

    from avcap.kernels.layers import Dense

    runtime = started(Hardware(device=device, threads=usable_cores()))
    rows, side = (512 * usable_cores(), 1024) if runtime.device.type == "cpu" else (8192, 8192)
    product = Dense(torch.randn(2 * side, side), None, runtime)
    matrix = torch.randn(rows, side).to(runtime.device, runtime.dtype)
    for _ in range(20):
        with timed():
            for _ in range(10):
                product(matrix)
    return 10 * 2 * rows * side * 2 * side / 1e9, runtime.precision


def tuned(name: str, weights: str | None, clips: list[str], device: str) -> np.ndarray:
    encoder = make_encoder(name, {"weights": weights} if weights else {})
    hardware = Hardware(device=device, threads=usable_cores())
    network = encoder.load(started(hardware) if encoder.is_network else None)
    sources = {str(number): Source(clip) for number, clip in enumerate(clips)}

    def compute(ids: list[str]):
        if isinstance(encoder, AudioEncoder):
            return audio_features(ids, encoder, lambda i: read_audio(sources[i]), hardware, network)
        return visual_features(ids, encoder, sources.__getitem__, hardware, None, network)

    if encoder.is_network:  # kernels are loaded when they are first needed
        list(compute(["0"]))
    with tempfile.TemporaryDirectory() as folder:
        with timed():
            update_store(Path(folder, "features.h5"), {"model": name}, dict.fromkeys(sources, ""), compute)
        with Store(Path(folder, "features.h5")) as store:
            return np.concatenate([store.require(clip_id)[()] for clip_id in sources])


def usual(name: str, weights: str, clips: list[str], device: str, through_jpeg: bool = True) -> np.ndarray:
    import torch
    from PIL import Image

    torch.set_num_threads(usable_cores())
    embed, encoder = getattr(plain_features, name)(weights, device), make_encoder(name, {})

    @torch.inference_mode()
    def features(clip: str) -> torch.Tensor:
        if name == "vgg16" and through_jpeg:
            windows = plain_features.ffmpeg_jpegs(clip)
        else:
            pixels = Pixels(keeps_shape=encoder.keeps_shape)
            windows = list(read_windows(Source(clip), encoder, lambda frame: Image.fromarray(pixels(frame))))
        step = max(2, 16 // encoder.frames_per_window)
        return torch.cat([embed(windows[first : first + step]).cpu() for first in range(0, len(windows), step)])

    features(clips[0])
    with timed():
        return torch.cat([features(clip) for clip in clips]).numpy()


def usual_mfcc(clips: list[str]) -> np.ndarray:
    features = plain_features.mfcc()
    with timed():
        return np.concatenate([features(clip) for clip in clips])


def real_weights(name: str) -> str:
    encoder = make_encoder(name, {})
    encoder.fetch()
    return str(hub_folder(encoder.weights, "config.json"))


def random_weights(name: str, folder: Path) -> str:
    """A file or a folder in the layout of the real weights."""
    import torch

    torch.manual_seed(0)
    path = folder / name
    if name == "c3d":
        model = plain_features.c3d_model()
        for weight in model.parameters():
            if weight.ndim > 1:  # torch's own scale would let the biases drown the picture
                torch.nn.init.kaiming_normal_(weight)
        torch.save(model.state_dict(), path)
    elif name == "vgg16":
        import timm

        timm.models._hub.save_for_hf(timm.create_model("vgg16.tv_in1k"), path, safe_serialization=True)
    else:
        import transformers as hub

        is_video = name == "xclip"
        model = hub.XCLIPModel(hub.XCLIPConfig()) if is_video else hub.SiglipVisionModel(hub.SiglipVisionConfig())
        model.save_pretrained(path)
        processor = hub.VideoMAEImageProcessor() if is_video else hub.SiglipImageProcessor()
        (path / "preprocessor_config.json").write_text(json.dumps(processor.to_dict()))
    return str(path)
