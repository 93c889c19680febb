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
        key=lambda w: as_key(
            metric=plan.network_metrics[w.metric].spec, weights=plan.network_metrics[w.metric].identity
        ),
    script:
        "../scripts/metric_weights.py"


rule scores:
    input:
        captions=lambda w: [file for *_, files in decodings(w.place) for file in files],
        selection=f"{PLACE}/selection.json",
        features=lambda w: [
            y for x in plan.scoring_encoders for y in shards(data_at(w), f"features/{plan.feature_name(x)}")
        ],
    output:
        scores=f"{PLACE}/scores.csv",
        summary=f"{PLACE}/summary.csv",
        comparisons=f"{PLACE}/comparisons.csv",
        samples=f"{PLACE}/bootstrap.npz",
    log:
        f"{PLACE}/logs/scores.log",
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(1)
    resources:
        device=settings.device,
        gpu=plan.gpus if settings.scoring.runs_networks else 0,
    params:
        key=lambda w: as_key(
            version=1,
            decodings=decodings(w.place),
            rows={name: x.row for name, x in plan.variants.items()},
            **settings.scoring.key(settings.precision),
        ),
    script:
        "../scripts/scores.py"
