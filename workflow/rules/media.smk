rule frames_shard:
    input:
        unpack(lambda w: media_of(w, "video")),
    output:
        "results/{dataset}/frames/{pictures}/{shard}.h5",
    log:
        "results/{dataset}/logs/frames/{pictures}.{shard}.log",
    priority: 50
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(len(plan.data.shards))
    params:
        key=lambda w: shard_key(w, "video"),
        sources=lambda w: sources_of(w, "video"),
    script:
        "../scripts/frames.py"


rule audio_shard:
    input:
        unpack(lambda w: media_of(w, "audio")),
    output:
        "results/{dataset}/audio/{rate}-{channel}/{shard}.h5",
    log:
        "results/{dataset}/logs/audio/{rate}-{channel}.{shard}.log",
    priority: 50
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(len(plan.data.shards))
    params:
        key=lambda w: shard_key(w, "audio"),
        sources=lambda w: sources_of(w, "audio"),
    script:
        "../scripts/audio.py"


rule status:
    """Stops the run if too many clips are lost."""
    input:
        unpack(lambda w: probes(plan.datasets[w.dataset])),
    output:
        "results/{dataset}/status.csv",
    log:
        "results/{dataset}/logs/status.log",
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
        unpack(lambda w: probes(plan.datasets[w.dataset])),
    output:
        selection=f"results/{{dataset}}/{settings.experiment}/selection.json",
        table=f"results/{{dataset}}/{settings.experiment}/clips.csv",
    log:
        f"results/{{dataset}}/{settings.experiment}/logs/selection.log",
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: plan.datasets[w.dataset].selection_key,
        dataset=lambda w: Untracked(plan.datasets[w.dataset].dataset),
        receipts=lambda w: Untracked([x for own in PROBES for x in receipts(plan.datasets[w.dataset], own)]),
        is_published=lambda w: Untracked(plan.datasets[w.dataset].settings.has_published_split),
    script:
        "../scripts/selection.py"


use rule selection as selection_elsewhere with:
    input:
        unpack(lambda w: probes(plan.other_datasets[w.other])),
    output:
        selection=f"{EXPERIMENT}/on/{{other}}/selection.json",
        table=f"{EXPERIMENT}/on/{{other}}/clips.csv",
    log:
        f"{EXPERIMENT}/on/{{other}}/logs/selection.log",
    params:
        key=lambda w: plan.other_datasets[w.other].selection_key,
        dataset=lambda w: Untracked(plan.other_datasets[w.other].test_clips),
        receipts=Untracked([]),  # no model learns from these clips, so they need no check for duplicates
        is_published=Untracked(False),
