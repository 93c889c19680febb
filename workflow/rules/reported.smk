# Which of a run's files the table and the page draw on.

from avcap.report.outline import outline
from avcap.report.setup import setup_of

SHOWN = {row: variants[0].system for row, variants in plan.rows().items()}  # of several seeds, the page shows the first
ATTENTION = {
    row: f"{EXPERIMENT}/attention/{system.name}/{settings.report.shown}.jsonl"
    for row, system in SHOWN.items()
    if "attention" in system.writes
}
SHOWN_CAPTIONS = [
    (row, decoding, [f"{EXPERIMENT}/captions/{system.name}/{decoding}.{settings.report.shown}.jsonl"])
    for row, system in SHOWN.items()
    for decoding in system.decodings
]
REPORTED = {
    "summary": f"{EXPERIMENT}/summary.csv",
    "other_summaries": [f"{EXPERIMENT}/on/{name}/summary.csv" for name in plan.other_datasets],
    "selection": f"{EXPERIMENT}/selection.json",
    "attention": list(ATTENTION.values()),
}
# Each model that is built, as (title on the page, "<stage>/<name>", system).
BUILDS = [
    (title, f"{stage}/{name}", built)
    for name, system in plan.systems.items()
    for title, stage, built in [
        (f"{name} on {getattr(system.pretraining, 'dataset', None) or 'texts'}", "pretrained", system.pretraining),
        (name, "models", system),
    ]
    if built
]
CURVES = {title: f"{EXPERIMENT}/{folder}/history.csv" for title, folder, built in BUILDS if "history" in built.writes}


def stage_logs():
    """Named one by one, since the folders may also hold the logs of systems and features that are no longer used."""

    def of(rule, **wildcards):
        return [str(log) for log in expand(rule.log, **wildcards)]

    def of_shards(rule, datasets, **wildcards):
        return [log for data in datasets for log in of(rule, dataset=data.name, shard=list(data.shards), **wildcards)]

    audio, features = set(of_shards(rules.audio_shard, plan.datasets.values(), rate=16000, channel="mix")), {}
    for *_, system in BUILDS:
        for name, encoder in system.encoders.items() if system.reads == "features" else ():
            data = [plan.data_of(system)]
            for log in of_shards(rules.features_shard, data, features=plan.feature_name(encoder)):
                features.setdefault(log, name)
            if encoder.modality == "audio":
                audio.update(of_shards(rules.audio_shard, data, rate=encoder.rate_hz, channel=encoder.channel))
    downloads = []
    for data in plan.datasets.values():
        downloads += of(rules.download_shard, dataset=data.name, shard=list(data.downloads))
        downloads += of(rules.archive, dataset=data.name) if data.archived else []
    logs, fused = f"{EXPERIMENT}/logs", [name for name, system in plan.systems.items() if system.members]
    return {
        "download": {"": downloads},
        "frames": {"": of_shards(rules.frames_shard, plan.datasets.values(), pictures="thumbnails")},
        "audio": {"": sorted(audio)},
        "features": {name: [log for log in features if features[log] == name] for name in features.values()},
        "texts": {"": of(rules.embed_texts, tower=list(plan.texts.towers))},
        "train": {title: [f"{logs}/{folder}.log"] for title, folder, x in BUILDS if x.files and not x.members},
        "generate": {name: [f"{logs}/generate/{name}.log"] for name in plan.systems if name not in fused},
        "mbr": {name: [f"{logs}/models/{name}.log", f"{logs}/generate/{name}.log"] for name in fused},
        "score": {"": of(rules.scores, place=list(plan.places))},
    }
