"""Fingerprints of the workflow's files and folders. An HDF5 store is identified by its entries, not by its bytes."""

from pathlib import Path

from avcap.core.fingerprints import Fingerprints, whole
from avcap.core.keys import digest


class Contents(Fingerprints):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, _content)

    def of(self, path: str | Path) -> str:
        if Path(path).is_dir():
            files = sorted(Path(path).glob("[!.]*"))  # Snakemake adds a hidden file after the job
            return digest([(file.name, self.of(file)) for file in files])
        return super().of(path)


def _content(path: str) -> str:
    if not path.endswith(".h5"):
        return whole(path)
    from avcap.formats.store import read_content  # h5py is slow to import, and a plan seldom needs it

    return read_content(Path(path))
