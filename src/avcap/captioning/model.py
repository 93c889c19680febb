"""The contract for whatever `--model` names."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from avcap.encoders.base import AudioEncoder, VisualEncoder
from avcap.formats.outputs import Hypothesis
from avcap.kernels.runtime import Runtime
from avcap.models.batch import ClipFeatures
from avcap.settings.hardware import Precision

# From each clip's features, in the order of the model's encoders, to its n-best list, best first.
Describe = Callable[[Mapping[str, ClipFeatures]], Iterable[tuple[str, list[Hypothesis]]]]


class Model(ABC):
    """Anything that turns clips into n-best lists. Making one checks it; slow work waits for `load`."""

    encoders: Sequence[VisualEncoder | AudioEncoder]
    identity: Any  # JSON that changes when the captions would, apart from the encoders and the precision
    precision: Precision = "auto"  # unless the user asks for another
    clips_at_once: int = 32  # on a CPU; a kill costs at most this many

    @abstractmethod
    def load(self, runtime: Runtime) -> Describe: ...
