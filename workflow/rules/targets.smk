# A target for each stage, as in `snakemake --cores 2 features`.


rule fetch:
    """All media and weights, so that the rest needs no network."""
    input:
        WEIGHTS,
        [receipts(data, modality) for data in plan.datasets.values() for modality in ("video", "audio")],


rule frames:
    input:
        shards(plan.data, "frames/thumbnails"),
        shards(plan.data, "frames/all") if settings.keep_frames else [],


rule audio:
    input:
        shards(plan.data, "audio/16000-mix"),


rule features:
    input:
        CHECKS,
        [shards(data, f"features/{name}") for name in plan.encoders for data in plan.places.values()],
        [f"{TEXTS}/{name}.npy" for name in plan.texts.towers],


rule train:
    input:
        CHECKS,
        [model_files(system) for system in plan.systems.values() if not system.members],


rule generate:
    input:
        CHECKS,
        [f"{EXPERIMENT}/nbest/{x.name}/{s}.jsonl" for x in plan.systems.values() if not x.members for s in SPLITS],
        [files for place in plan.places for name, *_, files in decodings(place) if not plan.systems[name].members],


rule mbr:
    input:
        CHECKS,
        [model_files(system) for system in plan.systems.values() if system.members],
        [files for place in plan.places for name, *_, files in decodings(place) if plan.systems[name].members],


rule score:
    input:
        CHECKS,
        [f"{DATA}/{place}/scores.csv" for place in plan.places],


rule report:
    input:
        CHECKS,
        f"{EXPERIMENT}/table.md",
        f"{EXPERIMENT}/report.html",


rule all:
    """Names every stage, since Snakemake remakes a deleted intermediate file only if a target asks for it."""
    default_target: True
    input:
        [getattr(rules, name).input for name in "frames audio features train generate mbr score report".split()],
