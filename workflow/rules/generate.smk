rule generate_system:
    input:
        unpack(trained_inputs),
        model=model_files("{trained}"),
        frames=shards(plan.data, "frames/thumbnails"),
        audio=shards(plan.data, "audio/16000-mix"),
    output:
        nbest=nbest_files("{trained}"),
        captions=caption_files("{trained}", "beam"),
        attention=[f"{EXPERIMENT}/attention/{{trained}}/{split}.jsonl" for split in SPLITS],
    log:
        f"{EXPERIMENT}/logs/generate/{{trained}}.log",
    conda:
        "../../envs/avcap.yaml"
    threads: system_threads
    resources:
        device=settings.device,
        gpu=plan.gpus,
    params:
        key=lambda w: as_key(version=2, search=plan.trained[w.trained].search, precision=settings.precision),
    script:
        "../scripts/generate.py"


rule zero_shot_system:
    """Experiments reuse each other's captions, from a folder in which each has a journal of its own."""
    input:
        selection=SELECTION.format(dataset=plan.data.name),
        frames=shards(plan.data, "frames/thumbnails"),
        receipts=receipts(plan.data, "video"),
    output:
        nbest=nbest_files("{zero_shot}"),
        captions=caption_files("{zero_shot}", "greedy"),
    log:
        f"{EXPERIMENT}/logs/generate/{{zero_shot}}.log",
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.for_batches(len(plan.zero_shot))
    resources:
        device=settings.device,
        gpu=plan.gpus,
    params:
        key=lambda w: plan.encoder_key(plan.zero_shot_network(w.zero_shot)),
        sources=lambda _: Untracked({c.id: c.video for c in plan.data.dataset.clips if c.split in SPLITS}),
        kept=lambda w: Untracked(Path("results", plan.data.name, "zero-shot", plan.zero_shot_network(w.zero_shot))),
    script:
        "../scripts/zero_shot.py"


rule outside_system:
    """Puts lists that were made elsewhere under the data set's ids."""
    input:
        lists=lambda w: plan.outside[w.outside].files,
        selection=SELECTION.format(dataset=plan.data.name),
    output:
        val=f"{EXPERIMENT}/nbest/{{outside}}/val.jsonl",
        test=f"{EXPERIMENT}/nbest/{{outside}}/test.jsonl",
    log:
        f"{EXPERIMENT}/logs/generate/{{outside}}.log",
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda _: as_key(version=1, names=digest(plan.data.dataset.other_names)),
        dataset=Untracked(plan.data.dataset),
    script:
        "../scripts/outside.py"
