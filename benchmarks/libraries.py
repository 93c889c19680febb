"""Our forward passes beside the libraries that could replace them: the network alone, on one core.

ONNX Runtime needs the packages onnx and onnxruntime, and torch.compile a C++ compiler. A peer that cannot
run gets no row. Cosines are with the plain float32 model.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from features import agreement, real_weights
from harness import Row, isolated, started, timed

from avcap.core.clips import Source
from avcap.encoders.catalog import make_encoder
from avcap.media.frames import read_frames
from avcap.settings.hardware import Hardware

NEEDS_HUB = True
PEERS = ("plain torch", "torch.compile", "ONNX Runtime", "ONNX Runtime, int8")


def compare(data: Path, scale: int, device: str) -> Iterator[Row]:
    firsts = [next(read_frames(Source(str(clip)))) for clip in sorted(data.glob("msrvtt/clips/*.mp4"))[:8]]
    frames = np.stack([frame.to_ndarray(width=224, height=224, format="rgb24") for frame in firsts]).transpose(
        0, 3, 1, 2
    )
    for name in ("vgg16", "siglip2"):
        ours, exact = isolated(tuned, name, frames), None
        for peer in PEERS:
            try:
                theirs = isolated(library, name, peer, frames)
            except RuntimeError as error:
                print(f"Not run: {peer}. {str(error).splitlines()[-1]}", file=sys.stderr)
                continue
            exact = exact or theirs
            note = f"ours: {agreement(ours, exact)}; theirs: {agreement(theirs, exact)}"
            yield Row(f"{name} against {peer}", len(frames), "frames", ours, theirs, note=note)


def best_of_two(run: Callable) -> np.ndarray:
    run()
    for _ in range(2):
        with timed():
            vectors = run()
    return np.asarray(vectors, np.float32)


def tuned(name: str, frames: np.ndarray) -> np.ndarray:
    import torch

    embed = make_encoder(name, {}).load(started(Hardware(device="cpu"))).embed
    with torch.inference_mode():
        return best_of_two(lambda: embed(torch.from_numpy(frames)[:, None]).float())


def library(name: str, peer: str, frames: np.ndarray) -> np.ndarray:
    import timm
    import torch
    from transformers import SiglipVisionModel

    class Pooled(SiglipVisionModel):
        def forward(self, pixels):
            return super().forward(pixel_values=pixels).pooler_output

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    if name == "vgg16":
        model = timm.create_model(f"local-dir:{real_weights(name)}", pretrained=True, num_classes=0).eval()
        mean, std = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    else:
        model, mean, std = Pooled.from_pretrained(real_weights(name)).eval(), 0.5, 0.5
    x = (torch.from_numpy(frames).contiguous() / 255 - mean) / std
    if peer.startswith("ONNX"):
        return with_onnx_runtime(model, x, peer.endswith("int8"))
    model = torch.compile(model, options={"freezing": True}) if peer == "torch.compile" else model
    return best_of_two(lambda: model(x))


def with_onnx_runtime(model, x, in_int8: bool) -> np.ndarray:
    import onnxruntime
    import torch
    from onnxruntime.quantization import QuantType, quantize_dynamic

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/model.onnx"
        torch.onnx.export(model, (x,), file, input_names=["x"], dynamo=False)
        if in_int8:  # unsigned weights, since signed ones saturate without VNNI
            quantize_dynamic(file, file := f"{folder}/int8.onnx", per_channel=True, weight_type=QuantType.QUInt8)
        session = onnxruntime.InferenceSession(file, options)
    return best_of_two(lambda: session.run(None, {"x": x.numpy()})[0])
