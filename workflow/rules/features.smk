rule features_shard:
    input:
        unpack(lambda w: media_of(w, modality_of(w))),
        media=probed_media,
        reported=lambda w: f"results/{w.dataset}/{PROBES[modality_of(w)]}/{w.shard}.h5",
    output:
        f"{DATA}/features/{{features}}/{{shard}}.h5",
    log:
        f"{DATA}/logs/features/{{features}}.{{shard}}.log",
    priority: 10
    conda:
        "../../envs/avcap.yaml"
    threads: lambda w: THREADS.for_batches(plan.feature_jobs) if plan.encoders[w.features].is_network else 1
    resources:
        device=settings.device,
        gpu=lambda w: plan.gpus if plan.encoders[w.features].is_network else 0,
    params:
        key=lambda w: plan.encoder_key(w.features),
        sources=lambda w: sources_of(w, modality_of(w)),
    script:
        "../scripts/features.py"
