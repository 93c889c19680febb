"""A seeded split that never divides a source video."""

from bisect import bisect_left
from collections.abc import Iterable
from hashlib import blake2b

from avcap.core.clips import SPLITS, Split
from avcap.core.errors import UserError


def seeded_split(groups: Iterable[str], val_share: float, test_share: float, seed: int) -> dict[str, Split]:
    """Each group's split depends on its own hash alone, so new groups move no old one.

    The exception is a set so small that a split would be empty: that split takes the nearest group.
    """
    draws = {group: _draw(f"{seed}:{group}") for group in set(groups)}
    if len(draws) < len(SPLITS):
        raise UserError(
            f"The clips come from {len(draws)} source video(s), too few for train, val and test. "
            "Add clips, or give a split of your own."
        )
    ordered = sorted(draws, key=draws.__getitem__)
    test_end = min(max(bisect_left(ordered, test_share, key=draws.__getitem__), 1), len(ordered) - 2)
    val_end = bisect_left(ordered, test_share + val_share, key=draws.__getitem__)
    val_end = min(max(val_end, test_end + 1), len(ordered) - 1)
    return {
        group: "test" if position < test_end else "val" if position < val_end else "train"
        for position, group in enumerate(ordered)
    }


def seeded_validation(groups: Iterable[str], share: float, seed: int) -> set[str]:
    """The training groups to validate on. At least one is taken and one is left, unless there is only one."""
    draws = {group: _draw(f"{seed}:{group}") for group in set(groups)}
    ordered = sorted(draws, key=draws.__getitem__)
    return set(ordered[: min(max(bisect_left(ordered, share, key=draws.__getitem__), 1), len(ordered) - 1)])


def _draw(key: str) -> float:
    return int.from_bytes(blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()) / 2**64
