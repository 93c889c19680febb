# Which of a run's files the table and the page draw on.

from avcap.report.outline import outline

PAGE = f"{EXPERIMENT}/report.html"
REPORTED = {
    "scores": f"{EXPERIMENT}/scores.csv",
    "selection": SELECTION.format(dataset=plan.data.name),
    "attention": [f"{EXPERIMENT}/attention/{name}/{settings.report.shown}.jsonl" for name in plan.trained],
}


def shown_captions():
    return [(name, decoding, files) for name, decoding, split, files in decodings() if split == settings.report.shown]


def trainings():
    """(stage, system) of each model, by the title that the page gives it."""
    found = {}
    for name, system in plan.trained.items():
        if system.learns_first_from:
            found[f"{name} on {system.learns_first_from}"] = ("pretrained", name)
        found[name] = ("models", name)
    return found


def stage_logs():
    """Named one by one, since the folders may also hold the logs of systems and features that are no longer used."""

    def of(rule, **wildcards):
        return [str(log) for log in expand(rule.log, **wildcards)]

    def of_shards(rule, datasets, **wildcards):
        return [log for data in datasets for log in of(rule, dataset=data.name, shard=list(data.shards), **wildcards)]

    audio, features = set(of_shards(rules.audio_shard, plan.datasets.values(), rate=16000, channel="mix")), {}
    for name, system in plan.systems.items():
        data = [plan.training_data(name, "pretrained")] if ("pretrained", name) in trainings().values() else []
        data.append(plan.data)
        for label, encoder in system.encoders.items():
            for log in of_shards(rules.features_shard, data, features=plan.feature_name(encoder)):
                features.setdefault(log, label)
            if encoder.modality == "audio":
                audio.update(of_shards(rules.audio_shard, data, rate=encoder.rate_hz, channel=encoder.channel))
    downloads = []
    for data in plan.datasets.values():
        downloads += of(rules.download_shard, dataset=data.name, shard=list(data.downloads))
        downloads += of(rules.archive, dataset=data.name) if data.archived else []
    return {
        "download": {"": downloads},
        "frames": {"": of_shards(rules.frames_shard, plan.datasets.values(), pictures="thumbnails")},
        "audio": {"": sorted(audio)},
        "features": {name: [log for log in features if features[log] == name] for name in features.values()},
        "texts": {"": of(rules.embed_texts, tower=list(plan.texts.towers))},
        "train": {title: of(rules.train_system, stage=s, trained=n) for title, (s, n) in trainings().items()},
        "generate": {name: [f"{EXPERIMENT}/logs/generate/{name}.log"] for name in plan.generating},
        "mbr": {name: of(rules.mbr_system, late=name, utility=list(settings.mbr.named_utilities)) for name in plan.late},
        "score": {"": of(rules.scores)},
    }
