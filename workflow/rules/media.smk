rule frames_shard:
    input:
        unpack(lambda w: media_of(w, "video")),
    output:
        f"{DATA}/frames/{{pictures}}/{{shard}}.h5",
    log:
        f"{DATA}/logs/frames/{{pictures}}.{{shard}}.log",
    priority: 50
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(len(plan.data.shards))
    params:
        key=lambda w: shard_key(w, "video", version=1, reader=2),
        sources=lambda w: sources_of(w, "video"),
    script:
        "../scripts/frames.py"


rule audio_shard:
    input:
        unpack(lambda w: media_of(w, "audio")),
    output:
        f"{DATA}/audio/{{rate}}-{{channel}}/{{shard}}.h5",
    log:
        f"{DATA}/logs/audio/{{rate}}-{{channel}}.{{shard}}.log",
    priority: 50
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(len(plan.data.shards))
    params:
        key=lambda w: shard_key(w, "audio", version=1, reader=2),
        sources=lambda w: sources_of(w, "audio"),
    script:
        "../scripts/audio.py"


rule status:
    """Stops the run if too many clips are lost."""
    input:
        unpack(probes),
    output:
        f"{DATA}/status.csv",
    log:
        f"{DATA}/logs/status.log",
    priority: 50
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: as_key(
            **plan.datasets[w.dataset].settings.model_dump(include={"max_video_loss", "max_sound_loss"})
        ),
    script:
        "../scripts/status.py"


rule selection:
    input:
        unpack(probes),
    output:
        selection=SELECTION,
        table=f"{DATA}/{settings.experiment}/clips.csv",
    log:
        f"{DATA}/{settings.experiment}/logs/selection.log",
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: plan.datasets[w.dataset].selection_key,
        dataset=lambda w: Untracked(plan.datasets[w.dataset].dataset),
        compared=lambda w: Untracked(receipts_to_compare(plan.datasets[w.dataset])),
    script:
        "../scripts/selection.py"
