# The layout of results/, and which of its files each job reads.

import re
import time

from avcap.plan.threads import MOST_THREADS, Threads

DATA = "results/{dataset}"
EXPERIMENT = f"results/{plan.data.name}/{settings.experiment}"
# Clips are also chosen for the data sets of pre-training.
SELECTION = f"{DATA}/{settings.experiment}/selection.json"
TABLE = f"{EXPERIMENT}/table.md"
TEXTS = f"results/{plan.data.name}/texts/{plan.texts.name}"
TEXT_LOGS = f"results/{plan.data.name}/logs/texts/{plan.texts.name}"
PROBES = {"video": "frames/thumbnails", "audio": "audio/16000-mix"}
SPLITS = ("val", "test")
WEIGHTS = [
    *(f"results/{plan.data.name}/logs/weights/{name}.checked" for name in plan.networks),
    *(f"{TEXT_LOGS}.{name}.checked" for name in plan.texts.towers),
]
# These stop a run early, by their priority. As inputs of later jobs they would start every shard again.
CHECKS = [*WEIGHTS, *(f"results/{name}/status.csv" for name in plan.datasets)]
# A cluster's profile need not limit the cores.
THREADS = Threads(workflow.resource_settings.cores or MOST_THREADS, settings.device)
STARTED = time.time()


def one_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    dataset=one_of(plan.datasets),
    features=one_of(plan.encoders),
    network=one_of(plan.networks),
    trained=one_of(plan.trained),
    zero_shot=one_of(plan.zero_shot),
    memory=one_of(plan.memories),
    tower=one_of(plan.texts.towers),
    outside=one_of(plan.outside),
    late=one_of(plan.late),
    shard=r"\d+of\d+",
    rate=r"\d+",
    channel="mix|first",
    pictures="thumbnails|all",
    stage="models|pretrained",


def shards(data, folder):
    return [f"results/{data.name}/{folder}/{shard}.h5" for shard in data.shards]


def probes(wildcards):
    data = plan.datasets[wildcards.dataset]
    return {"frames": shards(data, PROBES["video"]), "audio": shards(data, PROBES["audio"])}


def media_of(wildcards, modality):
    """What a shard's pictures or sound wait for."""
    data = plan.datasets[wildcards.dataset]
    return {
        "rendered": [str(data.demo_folder)] if data.demo_folder else [],
        "receipts": receipts(data, modality),
    }


def receipts(data, modality):
    shards = ["archive"] if "archive" in data.kinds[modality] else []
    shards += sorted(data.downloads) if "url" in data.kinds[modality] else []
    return [f"results/{data.name}/receipts/{shard}.json" for shard in shards]


def receipts_to_compare(data):
    """A published split stays as it is, so that its scores compare with published ones."""
    return [] if data.settings.has_published_split else [*receipts(data, "video"), *receipts(data, "audio")]


def sources_of(wildcards, modality):
    clips = plan.datasets[wildcards.dataset].shards[wildcards.shard]
    return Untracked({clip.id: getattr(clip, modality) for clip in clips})


def shard_key(wildcards, modality, **more):
    return as_key(sources=plan.datasets[wildcards.dataset].shard_digests[modality][wildcards.shard], **more)


def modality_of(wildcards):
    return plan.encoders[wildcards.features].modality


def probed_media(wildcards):
    encoder = plan.encoders[wildcards.features]
    folder = f"audio/{encoder.rate_hz}-{encoder.channel}" if encoder.modality == "audio" else PROBES["video"]
    return f"results/{wildcards.dataset}/{folder}/{wildcards.shard}.h5"


def trained_inputs(wildcards):
    return system_inputs(wildcards.trained, plan.training_data(wildcards.trained, wildcards.get("stage", "models")))


def system_inputs(system, data=plan.data):
    names = [plan.feature_name(encoder) for encoder in plan.systems[system].encoders.values()]
    return {
        "selection": SELECTION.format(dataset=data.name),
        "features": [shard for name in names for shard in shards(data, f"features/{name}")],
    }


def text_inputs(system, are_read=True):
    towers = map(plan.texts.tower_name, plan.systems[system].towers.values()) if are_read else []
    vectors = [f"{TEXTS}/{name}.npy" for name in towers]
    return {"texts": f"{TEXTS}/captions.json" if vectors else [], "vectors": vectors}


def memory_files(system):
    return [f"{EXPERIMENT}/models/{system}/memory.{suffix}" for suffix in ("safetensors", "json")]


def model_files(system, stage="models"):
    return [f"{EXPERIMENT}/{stage}/{system}/model.{suffix}" for suffix in ("safetensors", "json")]


def pretrained_model(wildcards):
    is_fine_tuned = wildcards.stage == "models" and plan.trained[wildcards.trained].learns_first_from
    return model_files(wildcards.trained, "pretrained") if is_fine_tuned else []


def member_lists(late):
    return [nbest_files(member.name) for member in plan.late[late].members]


def nbest_files(system):
    return [f"{EXPERIMENT}/nbest/{system}/{split}.jsonl" for split in SPLITS]


def caption_files(system, decoding):
    return [f"{EXPERIMENT}/captions/{system}/{decoding}.{split}.jsonl" for split in SPLITS]


def decodings():
    """(system, decoding, split, files) for each set of captions that is scored."""
    found = []
    for name, system in plan.systems.items():
        for split in settings.report.splits:
            if name in plan.outside:
                found.append((name, "outside", split, [nbest_files(name)[SPLITS.index(split)]]))
                continue
            by_mbr = [f"mbr-{utility}" for utility in settings.mbr.named_utilities]
            for decoding in by_mbr if name in plan.late else [system.decoding]:
                found.append((name, decoding, split, [caption_files(name, decoding)[SPLITS.index(split)]]))
    return found


def system_threads(wildcards):
    return THREADS.for_system(plan.size_rank(wildcards.trained), len(plan.trained))


def show_fresh_table():
    if Path(TABLE).exists() and Path(TABLE).stat().st_mtime >= STARTED:
        print(Path(TABLE).read_text(encoding="utf-8"), flush=True)
