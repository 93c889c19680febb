rule metric_weights:
    """Comes first, so that a model that cannot be had stops the run before the long jobs."""
    output:
        f"{DATA}/logs/weights/metrics/{{metric}}.checked",
    log:
        f"{DATA}/logs/weights/metrics/{{metric}}.log",
    priority: 100
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: as_key(metric=plan.network_metrics[w.metric].spec, weights=plan.network_metrics[w.metric].identity),
    script:
        "../scripts/metric_weights.py"


rule scores:
    input:
        captions=[file for *_, files in decodings() for file in files],
        selection=f"{EXPERIMENT}/selection.json",
        features=[shards(plan.data, f"features/{plan.feature_name(x)}") for x in plan.scoring_encoders],
    output:
        scores=f"{EXPERIMENT}/scores.csv",
        comparisons=f"{EXPERIMENT}/comparisons.csv",
    log:
        f"{EXPERIMENT}/logs/scores.log",
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(1)
    resources:
        device=settings.device,
        gpu=plan.gpus if settings.scoring.runs_networks else 0,
    params:
        key=lambda _: as_key(version=1, decodings=decodings(), **settings.scoring.key(settings.precision)),
    script:
        "../scripts/scores.py"
