"""Sharing a machine's cores among jobs, so that none idles while there is work."""

from functools import cached_property

from avcap.kernels.card_count import usable_cards

MOST_THREADS = 8  # a single operation gains little from more


class Threads:
    def __init__(self, cores: int, device: str) -> None:
        self._cores, self._device = cores, device

    def each(self, jobs: int) -> int:
        """For jobs of about one size that run no network."""
        return max(1, min(MOST_THREADS, self._cores // max(1, jobs)))

    def for_batches(self, jobs: int) -> int:
        """For inference. Each thread takes batches of its own, so many threads are as quick as many jobs."""
        return self._share(min(jobs, self._cards or self._cores // MOST_THREADS))

    def for_system(self, rank: int, systems: int) -> int:
        """For a trained system, where the largest has `rank` 0.

        Training several systems at once uses a CPU better than threading one, so most get a single core. The cores
        that would idle in the last round go to the largest systems. The count ignores which systems are already
        trained, because threads change a model's rounding, and a resumed model must equal an uninterrupted one.
        """
        if self._cards:
            return self._share(min(systems, self._cards))
        sharing = systems % self._cores
        if rank >= sharing:
            return 1
        return min(MOST_THREADS, self._cores // sharing + (rank < self._cores % sharing))

    def _share(self, side_by_side: int) -> int:
        return max(1, self._cores // max(1, side_by_side))

    @cached_property
    def _cards(self) -> int:
        if self._device == "cpu":
            return 0
        return 1 if ":" in self._device else usable_cards() or int(self._device == "cuda")
