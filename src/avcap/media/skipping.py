"""Saving time by not decoding frames that the caller does not need."""

from collections import deque
from collections.abc import Callable
from typing import Any

import av
from av.container import InputContainer

REORDERED_FRAMES = 17  # the most that H.264 allows
RELIABLE_TIMESTAMPS = ("mov", "matroska")  # containers whose packets are whole frames, with true presentation times


class Skipper:
    """Tells a decoder, packet by packet, to drop a frame that neither the caller nor another frame needs.

    `is_needed(start, end)` gets timestamps that enclose the time for which the frame is shown. Only B-frames are
    dropped: the frames shown before and after one come earlier in the file, so both timestamps are already known.
    """

    def __init__(self, container: InputContainer, stream: Any, is_needed: Callable[[int, int], bool]) -> None:
        self._decoder, self._is_needed = stream.codec_context, is_needed
        self._recent: deque[int] = deque(maxlen=REORDERED_FRAMES)
        # HEVC's decoder would also drop frames that a higher temporal layer refers to.
        self._is_safe = self._decoder.name == "h264" and container.format.name.startswith(RELIABLE_TIMESTAMPS)

    def prepare_for(self, packet: av.Packet) -> None:
        is_spare = False
        if self._is_safe and (stamp := packet.pts) is not None and not packet.is_discard:
            following = min((other for other in self._recent if other > stamp), default=None)
            is_spare = following is not None and min(self._recent) < stamp and not self._is_needed(stamp, following)
            self._recent.append(stamp)
        self._decoder.skip_frame = "NONREF" if is_spare else "DEFAULT"
