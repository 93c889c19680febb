# Rules that need a network run where Snakemake does, since a cluster's nodes often have none.


rule weights:
    """Comes first, so that a missing file stops the run before the long jobs."""
    output:
        f"{DATA}/logs/weights/{{network}}.checked",
    log:
        f"{DATA}/logs/weights/{{network}}.log",
    priority: 100
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: plan.encoder_key(w.network),
    script:
        "../scripts/weights.py"


rule archive:
    output:
        f"{DATA}/receipts/archive.json",
    log:
        f"{DATA}/logs/archive.log",
    priority: 60
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: plan.datasets[w.dataset].archive_key,
        dataset=lambda w: Untracked(plan.datasets[w.dataset].settings),
        sources=lambda w: Untracked(plan.datasets[w.dataset].archived),
        download=Untracked(settings.download),
        folder=lambda w: f"results/{w.dataset}/media",
    script:
        "../scripts/archive.py"


rule download_shard:
    output:
        f"{DATA}/receipts/{{shard}}.json",
    log:
        f"{DATA}/logs/download/{{shard}}.log",
    priority: 55
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
        # The receipt's path is spelt out, since Snakemake does not track a param that is a function of `output`.
        key=lambda w: plan.datasets[w.dataset].download_key(
            w.shard, Path(f"results/{w.dataset}/receipts/{w.shard}.json"), settings.download
        ),
        downloads=lambda w: Untracked(plan.datasets[w.dataset].downloads[w.shard]),
        download=Untracked(settings.download),
        folder=lambda w: f"results/{w.dataset}/media",
    script:
        "../scripts/download.py"


rule demo_videos:
    output:
        directory("results/demo/videos"),
    log:
        "results/demo/logs/videos.log",
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda _: as_key(version=2),
    script:
        "../scripts/demo_videos.py"
