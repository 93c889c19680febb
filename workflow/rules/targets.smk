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
        [shards(plan.data, f"features/{name}") for name in plan.encoders],
        [f"{TEXTS}/{name}.npy" for name in plan.texts.towers],


rule train:
    input:
        CHECKS,
        [model_files(name) for name in plan.trained],
        [memory_files(name) for name in plan.memories],


rule generate:
    input:
        CHECKS,
        [nbest_files(name) for name in plan.generating],


rule mbr:
    input:
        CHECKS,
        [files for name, *_, files in decodings() if name in plan.late],


rule score:
    input:
        CHECKS,
        f"{EXPERIMENT}/scores.csv",


rule report:
    input:
        CHECKS,
        TABLE,
        PAGE,


rule all:
    """Names every stage, since Snakemake would not remake a deleted file on the way to one that exists."""
    default_target: True
    input:
        [getattr(rules, name).input for name in "frames audio features train generate mbr score report".split()],
