"""Choosing a GPU. Each is tested, because torch reports a GPU as available even if it has no kernels for it."""

import sys
import time
import warnings
from functools import cache
from pathlib import Path
from socket import gethostname

import torch
from filelock import BaseFileLock, FileLock, Timeout

from avcap.core.errors import UserError
from avcap.kernels.memory import is_out_of_memory

SECONDS_BETWEEN_CLAIMS = 0.5
_claims: list[BaseFileLock] = []  # held until the process ends


@cache
def choose_device(name: str, locks: Path | None = None) -> torch.device:
    """If there are several GPUs, jobs that share the folder `locks` each get a different one."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    count, number = torch.cuda.device_count(), name.partition(":")[2]
    if int(number or 0) >= count:
        raise UserError(f"The device is {name!r}, but torch finds {count} GPUs here.")
    cards, faults = [int(number)] if number else list(range(count)), []
    while cards:
        card = _claim(cards, locks) if locks and count > 1 else cards[0]
        if (fault := _fault(card)) is None:
            return torch.device("cuda", card)
        faults.append(_explained(card, fault))
        cards.remove(card)
        while _claims:
            _claims.pop().release()
    if name != "auto":
        raise UserError(f"The device is {name!r}, but {faults[0]}")
    print(f"avcap: using the CPU, since {faults[0]}", file=sys.__stderr__)
    return torch.device("cpu")


def count_usable_cards() -> int:
    """A GPU that is only out of memory at the moment counts as usable."""
    faults = map(_fault, range(torch.cuda.device_count() if torch.cuda.is_available() else 0))
    return sum(fault is None or is_out_of_memory(fault) for fault in faults)


def _claim(cards: list[int], locks: Path) -> int:
    """Wait for a free GPU and lock it. Locks are named by UUID, because a cluster numbers each job's GPUs from 0."""
    while True:
        for card in cards:
            lock = FileLock(locks / f"{gethostname()}-{torch.cuda.get_device_properties(card).uuid}.lock")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            _claims.append(lock)
            return card
        time.sleep(SECONDS_BETWEEN_CLAIMS)


def _fault(card: int) -> RuntimeError | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns at length about unsupported GPUs
            torch.ones(2, device=f"cuda:{card}").sum().item()
    except RuntimeError as error:
        return error
    return None


def _explained(card: int, fault: RuntimeError) -> str:
    if is_out_of_memory(fault):
        return f"GPU {card} has no free memory."
    cause = str(fault).strip().partition("\n")[0].rstrip(".")
    advice = " Install a build of torch for this card from https://pytorch.org." if "no kernel image" in cause else ""
    return f"torch {torch.__version__} cannot run on GPU {card} ({cause}).{advice}"


if __name__ == "__main__":  # card_count.py runs this
    print(count_usable_cards())
