"""The one path from a clip to its features, for the workflow and for `avcap features` alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

import numpy as np

from avcap.core.clips import Source, Unavailable
from avcap.core.prefetch import each_ahead, prefetch
from avcap.encoders.base import AudioEncoder, AudioNetwork, VisualEncoder, VisualNetwork
from avcap.encoders.windows import read_windows
from avcap.formats.store import Entry
from avcap.kernels.memory import Halving
from avcap.media.findings import Findings, losing_only_this_clip
from avcap.media.pixels import Pixels
from avcap.media.samples import Recording, Samples
from avcap.settings.hardware import Hardware

if TYPE_CHECKING:
    from torch import Tensor

FRAMES_PER_BATCH = {"cpu": 8, "gpu": 256}  # for each thread that embeds


def audio_features(
    clip_ids: list[str],
    encoder: AudioEncoder,
    samples_of: Callable[[str], Samples],
    hardware: Hardware,
    loaded: AudioNetwork | None = None,
) -> Iterator[tuple[str, Entry]]:
    network = loaded or encoder.load(hardware.start() if encoder.is_network else None)

    def read(clip_id: str) -> Samples | Unavailable:
        try:
            return samples_of(clip_id)
        except Unavailable as cause:
            return cause

    for clip_id, samples in zip(clip_ids, each_ahead(read, clip_ids, hardware.threads), strict=True):
        if isinstance(samples, Unavailable):
            yield clip_id, _placeholder(network.width, samples)
        else:
            findings = samples.findings if isinstance(samples, Recording) else Findings()
            yield clip_id, _entry(network.embed(samples), network.precision, findings)


def visual_features(
    clip_ids: list[str],
    encoder: VisualEncoder,
    locate: Callable[[str], Source],
    hardware: Hardware,
    frame_counts: Mapping[str, int] | None = None,
    loaded: VisualNetwork | None = None,
) -> Iterator[tuple[str, Entry]]:
    """Threads decode and resize while the network runs. A batch takes windows from as many clips as it needs."""
    import torch

    from avcap.kernels.threads import use_one_core

    runtime = hardware.start()
    torch.get_num_threads()  # fixes this thread's count before others set theirs
    network = loaded or encoder.load(runtime)
    lanes = runtime.workers(hardware.threads) if network.is_thread_safe else 1
    batch_size = lanes * max(1, runtime.batch_size(**FRAMES_PER_BATCH) // encoder.frames_per_window)
    halving = Halving()

    @torch.inference_mode()
    def embed_at_once(windows: "Sequence[list[Tensor]]") -> np.ndarray:
        frames = torch.stack([frame for window in windows for frame in window]).to(runtime.device)
        return network.embed(frames.unflatten(0, (len(windows), -1))).float().cpu().numpy()

    def embed(windows: "Sequence[list[Tensor]]") -> np.ndarray:
        return np.concatenate(halving.map(embed_at_once, windows))

    def decode(clip_id: str) -> Iterator["list[Tensor] | Findings | Unavailable"]:
        """The clip's windows, and then what the reader found, or what went wrong."""
        use_one_core()
        pixels, findings = Pixels(keeps_shape=encoder.keeps_shape), Findings()

        def convert(frame: Any) -> "Tensor":
            return network.resize(torch.from_numpy(pixels(frame)).permute(2, 0, 1))

        try:
            source = locate(clip_id)
            with losing_only_this_clip():
                yield from read_windows(source, encoder, convert, (frame_counts or {}).get(clip_id), findings)
            yield findings
        except Unavailable as cause:
            yield cause

    batch: list[list[Tensor]] = []
    vectors: list[np.ndarray] = []  # of the clips not yet given out
    ended: list[tuple[str, int, Findings | Unavailable]] = []

    def flush() -> Iterator[tuple[str, Entry]]:
        if len(batch) >= lanes > 1:
            shares = [batch[lane * len(batch) // lanes : (lane + 1) * len(batch) // lanes] for lane in range(lanes)]
            vectors.extend(np.concatenate(list(pool.map(embed, shares))))
        elif batch:
            vectors.extend(embed(batch))
        batch.clear()
        for clip_id, count, outcome in ended:
            own, vectors[:count] = vectors[:count], []
            if isinstance(outcome, Unavailable):
                yield clip_id, _placeholder(network.width, outcome)
            else:
                yield clip_id, _entry(np.stack(own), runtime.precision, outcome)
        ended.clear()

    unfinished, windows = iter(clip_ids), 0
    with ThreadPoolExecutor(lanes, initializer=use_one_core) as pool:
        for item in prefetch(map(decode, clip_ids), hardware.threads):
            if isinstance(item, list):
                batch.append(item)
                windows += 1
                if len(batch) == batch_size:
                    yield from flush()
            else:
                ended.append((next(unfinished), windows, item))
                windows = 0
        yield from flush()
    torch.set_num_threads(hardware.threads)


def _entry(vectors: np.ndarray, precision: str, findings: Findings) -> Entry:
    return Entry(vectors.astype(np.float32, copy=False), {"status": "ok", "precision": precision, **findings.facts()})


def _placeholder(width: int, cause: Unavailable) -> Entry:
    return Entry.placeholder(np.zeros((1, width), np.float32), cause)
