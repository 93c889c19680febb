"""Learn to describe videos from what they show and how they sound."""

from avcap.commands.caption import caption
from avcap.commands.compare import compare, results
from avcap.commands.features import features
from avcap.commands.find import find
from avcap.commands.init import init
from avcap.commands.mbr import mbr
from avcap.commands.memory import memory
from avcap.commands.run import run
from avcap.commands.score import score, score_systems
from avcap.core.errors import UserError

__all__ = [
    "UserError",
    "caption",
    "compare",
    "features",
    "find",
    "init",
    "mbr",
    "memory",
    "results",
    "run",
    "score",
    "score_systems",
]
