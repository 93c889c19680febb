"""Loading weights that are published as single files, without running any code that a file may contain."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import torch
from torch import Tensor

from avcap.core.errors import UserError
from avcap.core.locations import is_url
from avcap.download.files import check_digest, read_file

# OpenMMLab's file names end in a SHA-256 prefix. They are listed, since in other names such digits may be a date.
SHA256_STARTS = {"c3d_sports1m_pretrain_20201016-dcc47ddc.pth": "dcc47ddc"}


def read_weights(
    shapes: Mapping[str, Sequence[int]], location: str, read: Callable[[Path], Mapping[str, Any]], help: str
) -> dict[str, Tensor]:
    """Load and check the tensors in `shapes`. `read` parses the file, and `help` tells users where to get one."""
    is_remote = is_url(location)
    checksum = SHA256_STARTS.get(PurePosixPath(urlsplit(location).path if is_remote else location).name)

    def load(path: Path) -> dict[str, Tensor]:
        try:
            check_digest(path, checksum, "it")
            found = read(path)
            return {name: _checked(name, found, tuple(shape)) for name, shape in shapes.items()}
        except Exception as error:  # a parser can raise anything on a wrong file
            is_refused = isinstance(error, pickle.UnpicklingError)
            cause = "it is not a plain file of weights" if is_refused else str(error).partition("\n")[0].rstrip(".")
            raise UserError((cause or "it is cut short") + (f" (its copy is {path})" if is_remote else "")) from error

    try:
        return read_file(location, load)
    except UserError as error:
        raise UserError(f"Cannot use the weights in {location}: {str(error).rstrip('.')}. {help}") from error


def _checked(name: str, found: Mapping[str, Any], shape: tuple[int, ...]) -> Tensor:
    if name not in found:
        raise ValueError(f"it has no {name}")
    tensor = found[name] if isinstance(found[name], Tensor) else torch.tensor(found[name])
    if list(tensor.squeeze().shape) != [size for size in shape if size != 1]:
        raise ValueError(f"its {name} has the shape {tuple(tensor.shape)}, not {shape}")
    if not tensor.isfinite().all():
        raise ValueError(f"its {name} is not finite")
    return tensor.float().reshape(shape)


def read_state_dict(path: Path) -> dict[str, Tensor]:
    saved = torch.load(path, "cpu", weights_only=True)
    return dict(saved.get("state_dict", saved))


def read_pickled_arrays(path: Path) -> Any:
    """Read a .npy file that holds a pickled dict of arrays, even if Python 2 wrote it."""
    with path.open("rb") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        return _ArraysOnly(file, encoding="latin1").load().item()


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = {"ndarray": np.ndarray, "dtype": np.dtype, "_reconstruct": np.empty(0).__reduce__()[0]}
        if module.partition(".")[0] == "numpy" and name in allowed:
            return allowed[name]
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
