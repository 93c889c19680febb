rule features_shard:
    input:
        unpack(lambda w: media_of(w, plan.encoders[w.features].modality)),
        media=lambda w: f"results/{w.dataset}/{media_folder(plan.encoders[w.features])}/{w.shard}.h5",
        reported=lambda w: f"results/{w.dataset}/{PROBES[plan.encoders[w.features].modality]}/{w.shard}.h5",
    output:
        "results/{dataset}/features/{features}/{shard}.h5",
    log:
        "results/{dataset}/logs/features/{features}.{shard}.log",
    priority: 10
    conda:
        "../../envs/avcap.yaml"
    threads: lambda w: THREADS.for_batches(plan.feature_jobs) if plan.encoders[w.features].is_network else 1
    resources:
        device=settings.device,
        gpu=lambda w: plan.gpus if plan.encoders[w.features].is_network else 0,
    params:
        key=lambda w: plan.encoder_key(w.features),
        sources=lambda w: sources_of(w, plan.encoders[w.features].modality),
    script:
        "../scripts/features.py"
