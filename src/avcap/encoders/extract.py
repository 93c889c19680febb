"""Extracting features from clips. The workflow and all commands share this code."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from avcap.core.clips import Source, Unavailable
from avcap.core.prefetch import each_ahead, prefetch
from avcap.encoders.base import AudioEncoder, AudioNetwork, VisualEncoder, VisualNetwork
from avcap.encoders.windows import read_windows
from avcap.formats.store import Entry
from avcap.kernels.memory import Halving
from avcap.media.audio import read_audio
from avcap.media.findings import Findings, losing_only_this_clip
from avcap.media.pixels import Pixels
from avcap.media.samples import Recording, Samples
from avcap.settings.hardware import Hardware

if TYPE_CHECKING:
    from torch import Tensor

FRAMES_PER_BATCH = {"cpu": 8, "gpu": 256}  # for each core that runs the network


def file_features(
    sources: Mapping[str, Source],
    encoder: VisualEncoder | AudioEncoder,
    hardware: Hardware,
    frame_counts: Mapping[str, int] | None = None,
    loaded: Any = None,
) -> Iterator[tuple[str, Entry]]:
    """Any encoder's features, straight from the clips' files. `loaded` is its network, if the caller keeps one."""
    if isinstance(encoder, VisualEncoder):
        return visual_features([*sources], encoder, sources.__getitem__, hardware, frame_counts, loaded)
    samples_of = lambda clip_id: read_audio(sources[clip_id], encoder.rate_hz, encoder.channel)  # noqa: E731
    return audio_features([*sources], encoder, samples_of, hardware, loaded)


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
    """Threads decode and resize frames while the network runs. A batch may hold windows from several clips."""
    import torch

    from avcap.kernels.threads import use_one_core

    runtime = hardware.start()
    torch.get_num_threads()  # pins this thread's setting, before the decoding threads change the default
    network = loaded or encoder.load(runtime)
    cores = hardware.threads if network.is_thread_safe and runtime.device.type == "cpu" else 1
    batch_size = max(1, runtime.batch_size(**FRAMES_PER_BATCH) // encoder.frames_per_window)
    halving = Halving()
    decoded: deque[tuple[str, int, Findings | Unavailable]] = deque()  # each clip's id, window count and outcome

    @torch.inference_mode()
    def embed_at_once(windows: "Sequence[list[Tensor]]") -> np.ndarray:
        frames = torch.stack([frame for window in windows for frame in window]).to(runtime.device)
        return network.embed(frames.unflatten(0, (len(windows), -1))).float().cpu().numpy()

    def embed(windows: "Sequence[list[Tensor]]") -> np.ndarray:
        return np.concatenate(halving.map(embed_at_once, windows))

    def decode(clip_id: str) -> Iterator["list[Tensor] | Findings | Unavailable"]:
        """Yields the clip's windows, and then one last item: the reader's findings, or the reason for failure."""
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

    def all_windows() -> Iterator["list[Tensor]"]:
        remaining_ids, count = iter(clip_ids), 0
        for item in prefetch(map(decode, clip_ids), hardware.threads):
            if isinstance(item, list):
                count += 1
                yield item
            else:
                decoded.append((next(remaining_ids), count, item))
                count = 0

    batches = _balanced_batches(all_windows(), batch_size, cores)
    vectors: list[np.ndarray] = []  # of the clips that have not been yielded yet
    # The final empty batch lets out clips that have no windows.
    for embedded in chain(runtime.map(embed, batches) if cores > 1 else map(embed, batches), [np.empty(0)]):
        vectors.extend(embedded)
        while decoded and decoded[0][1] <= len(vectors):
            clip_id, count, outcome = decoded.popleft()
            if isinstance(outcome, Unavailable):
                yield clip_id, _placeholder(network.width, outcome)
            else:
                yield clip_id, _entry(np.stack(vectors[:count]), runtime.precision, outcome)
            del vectors[:count]
    torch.set_num_threads(hardware.threads)


def _balanced_batches(items: Iterator[Any], size: int, cores: int) -> Iterator[list[Any]]:
    """Batches of `size`. The last items are divided evenly among the cores, if there is at least one for each."""
    while chunk := list(islice(items, cores * size)):
        parts = cores if len(chunk) >= cores else 1
        yield from (chunk[n * len(chunk) // parts : (n + 1) * len(chunk) // parts] for n in range(parts))


def _entry(vectors: np.ndarray, precision: str, findings: Findings) -> Entry:
    return Entry(vectors.astype(np.float32, copy=False), {"status": "ok", "precision": precision, **findings.facts()})


def _placeholder(width: int, cause: Unavailable) -> Entry:
    return Entry.placeholder(np.zeros((1, width), np.float32), cause)
