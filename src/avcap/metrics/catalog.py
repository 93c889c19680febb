"""The registry of metrics, which settings, help, scoring, MBR and the report all read.

A built-in metric's module is imported only when it is used, so that planning and `--help` start quickly.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from avcap.core.code_identity import code_identity
from avcap.core.errors import UserError, did_you_mean
from avcap.core.fingerprints import folder_content
from avcap.core.keys import digest
from avcap.core.user_classes import import_class
from avcap.metrics.base import NO_RESOURCES, Metric, Resources


class NamedMetric(NamedTuple):
    """What is known of a metric before its code is loaded."""

    name: str  # its column in scores.csv, and its key in JSON
    title: str  # its heading in tables
    utility_name: str  # MBR's decodings are called mbr-<utility_name>
    path: str  # module:Class
    arguments: tuple[Any, ...] = ()
    english_only: bool = False
    has_network: bool = False  # then NAME=MODEL names other weights, which become its last argument
    given_as: str = ""  # the spec, unless that is a built-in name
    identity: str = ""  # changes with a user's code or weights; empty for a built-in name

    @property
    def spec(self) -> str:
        """What to give `find_metric` to find it again."""
        return self.given_as or self.name

    def load(self, resources: Resources = NO_RESOURCES) -> Metric:
        metric = import_class(self.path, Metric, "metric")(*self.arguments)
        metric.name, metric.resources = self.name, resources
        return metric


_BERTSCORE = "avcap.embedding_metrics.bertscore:BertScore"
_SIMILARITY = "avcap.embedding_metrics.clip_similarity:ClipSimilarity"
BUILT_IN = {
    metric.name: metric
    for metric in (
        *(NamedMetric(f"bleu{n}", f"BLEU-{n}", f"bleu{n}", "avcap.metrics.bleu:Bleu", (n,)) for n in (1, 2, 3)),
        NamedMetric("bleu4", "BLEU-4", "bleu", "avcap.metrics.bleu:Bleu", (4,)),
        NamedMetric("meteor", "METEOR", "meteor", "avcap.metrics.meteor.metric:Meteor", english_only=True),
        NamedMetric("rouge_l", "ROUGE-L", "rouge_l", "avcap.metrics.rouge:RougeL"),
        NamedMetric("cider", "CIDEr", "cider", "avcap.metrics.cider:Cider"),
        NamedMetric("bertscore", "BERTScore", "bertscore", _BERTSCORE, english_only=True, has_network=True),
        NamedMetric("siglip2_score", "SigLIP2-S", "siglip2_score", _SIMILARITY, ("siglip2",), has_network=True),
        NamedMetric(
            "xclip_score", "X-CLIP-S", "xclip_score", _SIMILARITY, ("xclip",), english_only=True, has_network=True
        ),
    )
}
UTILITIES = {metric.utility_name: metric for metric in BUILT_IN.values()}

StandardMetric = Literal["bleu4", "meteor", "rouge_l", "cider"]  # the four that captioning papers report
DEFAULT_METRICS: tuple[str, ...] = get_args(StandardMetric)

_OTHER_COLUMNS = ("system", "decoding", "split", "clips", "empty_captions", "signature", "note", "baseline")


def find_metric(spec: str, what: str = "metric") -> NamedMetric:
    """The metric that `spec` names: a built-in name, NAME=MODEL, or a user's class as `module:Class`."""
    if "=" in spec:
        return _with_model(spec)
    if ":" in spec:
        return _users_metric(spec, what)
    if found := (BUILT_IN | UTILITIES).get(spec.lower()):
        return found
    names = BUILT_IN if what == "metric" else UTILITIES
    hint = did_you_mean(spec, names)
    raise UserError(f"{spec!r} is not a {what}: choose from {', '.join(names)}, or module:Class.{hint}")


def find_utility(spec: str) -> NamedMetric:
    """Every metric can be MBR's utility."""
    return find_metric(spec, "utility")


def find_metrics(specs: Iterable[str], what: str = "metric") -> dict[str, NamedMetric]:
    """The metrics by name, in the given order and without repeats."""
    found: dict[str, NamedMetric] = {}
    for metric in (find_metric(spec, what) for spec in specs):
        if (other := found.setdefault(metric.name, metric)) != metric:
            raise UserError(f"{other.spec} and {metric.spec} are both called {metric.name!r}. Rename one.")
    return found


def describe_column(name: str) -> NamedMetric:
    """The metric behind a column of stored scores, which can be shown without the code that computed it."""
    for metric in BUILT_IN.values():
        if metric.has_network and (model := name.removeprefix(f"{metric.name}-")) != name:
            return NamedMetric(name, f"{metric.title} ({model})", name, "")
    return BUILT_IN.get(name) or NamedMetric(name, name, name, "")


def metric_encoders(specs: Iterable[str]) -> dict[str, Any]:
    """The encoders whose features these metrics need, by each metric's name."""
    loaded = (metric.load() for metric in find_metrics(specs).values() if metric.has_network)
    return {metric.name: metric.encoder for metric in loaded if metric.encoder}


def _with_model(spec: str) -> NamedMetric:
    base_name, _, model = spec.partition("=")
    base = BUILT_IN.get(base_name.lower())
    if not (base and base.has_network and model):
        names = ", ".join(name for name, metric in BUILT_IN.items() if metric.has_network)
        raise UserError(f"Cannot use the metric {spec!r}. In NAME=MODEL, NAME is one of {names}.")
    folder = Path(model.partition("#")[0])
    name = f"{base.name}-" + re.sub(r"\W+", "-", Path(model).name.replace("#", "-L"))[:64]
    return describe_column(name)._replace(
        path=base.path,
        arguments=(*base.arguments, model),
        has_network=True,
        given_as=spec,
        identity=digest([model, folder_content(folder) if folder.is_dir() else ""]),
    )


def _users_metric(path: str, what: str) -> NamedMetric:
    kind = import_class(path, Metric, what)
    name = kind.name or kind.__name__.lower()
    if not re.fullmatch(r"\w[\w+-]{0,63}", name):
        raise UserError(f"{path} is called {name!r}. That goes into file names: use letters, digits, '+', '_' and '-'.")
    if name.lower() in (*BUILT_IN, *UTILITIES, *_OTHER_COLUMNS) or name.endswith(("_low", "_high", "_p")):
        raise UserError(f"{path} is called {name!r}, which clashes with avcap's own columns. Set `name` in the class.")
    return NamedMetric(name, name, name, path, given_as=path, identity=code_identity(kind))
