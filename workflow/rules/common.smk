# The folders of results/, and the input functions that several rules share.

import pickle
import re
import time

from avcap.plan.threads import MOST_THREADS, Threads

DATA = f"results/{plan.data.name}"
EXPERIMENT = f"{DATA}/{settings.experiment}"
PLACE = f"{DATA}/{{place}}"  # the experiment's folder, or its subfolder for a data set under `evaluate_on`
TEXTS = f"{DATA}/texts/{plan.texts.name}"
TEXT_LOGS = f"{DATA}/logs/texts/{plan.texts.name}"
PROBES = {"video": "frames/thumbnails", "audio": "audio/16000-mix"}  # the stores that say what each clip has
SPLITS = ("val", "test")
WEIGHTS = [
    *(f"{DATA}/logs/weights/{name}.checked" for name in plan.networks),
    *(f"{TEXT_LOGS}.{name}.checked" for name in plan.texts.towers),
    *(f"{DATA}/logs/weights/metrics/{name}.checked" for name in plan.network_metrics),
]
# These have a high priority, so that a run which cannot succeed stops early. They are inputs of the targets only:
# as inputs of other jobs, a change to one would start every shard again.
CHECKS = [*WEIGHTS, *(f"results/{name}/status.csv" for name in plan.datasets)]
THREADS = Threads(workflow.resource_settings.cores or MOST_THREADS, settings.device)  # a cluster may set no cores
STARTED = time.time()


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    dataset=one_of(plan.datasets),
    features=one_of(plan.encoders),
    network=one_of(plan.networks),
    tower=one_of(plan.texts.towers),
    shard=r"\d+of\d+",
    rate=r"\d+",
    channel="mix|first",
    pictures="thumbnails|all",
    stage="models|pretrained",
    place=one_of(plan.places),


def pickled(value):
    """A param that the job unpickles itself, once the user's own modules can be imported."""
    return Untracked(pickle.dumps(value))


def shards(data, folder):
    return [f"results/{data.name}/{folder}/{shard}.h5" for shard in data.shards]


def probes(data):
    return {"frames": shards(data, PROBES["video"]), "audio": shards(data, PROBES["audio"])}


def receipts(data, modality):
    return [f"results/{data.name}/receipts/{name}.json" for name in data.receipts(modality)]


def media_of(wildcards, modality):
    """What must exist before a shard's pictures or sound can be read."""
    data = plan.datasets[wildcards.dataset]
    return {"rendered": [str(data.demo_folder)] if data.demo_folder else [], "receipts": receipts(data, modality)}


def sources_of(wildcards, modality):
    clips = plan.datasets[wildcards.dataset].shards[wildcards.shard]
    return Untracked({clip.id: getattr(clip, modality) for clip in clips})


def shard_key(wildcards, modality):
    return as_key(
        sources=plan.datasets[wildcards.dataset].shard_digests[modality][wildcards.shard], version=1, reader=2
    )


def media_folder(encoder):
    return f"audio/{encoder.rate_hz}-{encoder.channel}" if encoder.modality == "audio" else PROBES["video"]


def system_of(wildcards):
    system = plan.systems[wildcards.system]
    return system.pretraining if wildcards.get("stage") == "pretrained" else system


def model_files(system, stage="models"):
    return [f"{EXPERIMENT}/{stage}/{system.name}/{file}" for file in system.model_files()]


def feature_files(system, data):
    encoders = system.stored_encoders.values()
    return [file for x in encoders for file in shards(data, f"features/{plan.feature_name(x)}")]


def member_lists(system, place=settings.experiment):
    return [f"{DATA}/{place}/nbest/{member.name}/{split}.jsonl" for member in system.members for split in SPLITS]


def decodings(place, splits=settings.report.splits):
    """(system, decoding, split, files) for each set of captions. Another data set has only test clips."""
    return [
        (name, decoding, split, [f"{DATA}/{place}/captions/{name}/{decoding}.{split}.jsonl"])
        for name, system in plan.systems_at(place).items()
        for split in (splits if place == settings.experiment else ["test"])
        for decoding in system.decodings
    ]


def data_at(wildcards):
    return plan.places[wildcards.place]


def show_fresh_table():
    table = Path(EXPERIMENT, "table.md")
    if table.exists() and table.stat().st_mtime >= STARTED:
        print(table.read_text(encoding="utf-8"), flush=True)
