# These rules are local where they need the internet, since a cluster's nodes often have no access to it.


rule weights:
    """Comes first, so that a missing file stops the run before the long jobs."""
    output:
        "results/{dataset}/logs/weights/{network}.checked",
    log:
        "results/{dataset}/logs/weights/{network}.log",
    priority: 100
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: plan.encoder_key(w.network),
        encoder=lambda w: pickled(plan.networks[w.network]),
    script:
        "../scripts/weights.py"


rule archive:
    output:
        "results/{dataset}/receipts/archive.json",
    log:
        "results/{dataset}/logs/archive.log",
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
        "results/{dataset}/receipts/{shard}.json",
    log:
        "results/{dataset}/logs/download/{shard}.log",
    priority: 55
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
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
