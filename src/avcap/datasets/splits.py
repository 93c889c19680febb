"""Seeded splits of groups. A group is a source video, whose clips must all stay in one split."""

from bisect import bisect_left
from collections.abc import Iterable
from hashlib import blake2b

from avcap.core.clips import SPLITS, Split
from avcap.core.errors import UserError


def seeded_split(groups: Iterable[str], val_share: float, test_share: float, seed: int) -> dict[str, Split]:
    """Each group's split depends only on its own hash, so adding groups never moves an existing one.

    The exception is a set so small that a split would be empty: that split takes the group with the nearest hash.
    """
    draws, ordered = _shuffled(groups, seed)
    if len(ordered) < len(SPLITS):
        raise UserError(
            f"The clips come from {len(ordered)} source video(s), too few to keep train, val and test apart. Add "
            "videos, or set dataset.splits. Or set dataset.keep_videos_together to false to divide a video's clips "
            "between the splits; scores will then be higher than on new videos."
        )
    test_end = min(max(bisect_left(draws, test_share), 1), len(ordered) - 2)
    val_end = min(max(bisect_left(draws, test_share + val_share), test_end + 1), len(ordered) - 1)
    return {
        group: "test" if position < test_end else "val" if position < val_end else "train"
        for position, group in enumerate(ordered)
    }


def seeded_validation(groups: Iterable[str], share: float, seed: int) -> set[str]:
    """The training groups to move to validation: at least one, but never all."""
    draws, ordered = _shuffled(groups, seed)
    return set(ordered[: min(max(bisect_left(draws, share), 1), len(ordered) - 1)])


def _shuffled(groups: Iterable[str], seed: int) -> tuple[list[float], list[str]]:
    """Hash each distinct group to a number in [0, 1). Returns the sorted numbers, and the groups in that order."""
    hashes = ((blake2b(f"{seed}:{g}".encode(errors="surrogatepass"), digest_size=8).digest(), g) for g in set(groups))
    ordered = sorted(hashes)
    return [int.from_bytes(value) / 2**64 for value, _ in ordered], [group for _, group in ordered]
