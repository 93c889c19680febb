rule gather_texts:
    """Runs where Snakemake does, since a collection may have to be downloaded."""
    output:
        f"{TEXTS}/captions.json",
    log:
        f"{TEXT_LOGS}.log",
    priority: 100
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda _: as_key(version=1),
        locations=Untracked(settings.texts.captions),
        captions=lambda _: Untracked(plan.texts.captions),
    script:
        "../scripts/gather_texts.py"


rule tower_weights:
    input:
        f"{TEXTS}/captions.json",
    output:
        f"{TEXT_LOGS}.{{tower}}.checked",
    log:
        f"{TEXT_LOGS}.{{tower}}.weights.log",
    priority: 100
    localrule: True
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda w: plan.texts.tower_key(plan.texts.towers[w.tower]),
    script:
        "../scripts/tower_weights.py"


rule embed_texts:
    input:
        f"{TEXTS}/captions.json",
    output:
        f"{TEXTS}/{{tower}}.npy",
    log:
        f"{TEXT_LOGS}.{{tower}}.log",
    priority: 11
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.for_batches(len(plan.texts.towers))
    resources:
        device=settings.device,
        gpu=plan.gpus,
    params:
        key=lambda w: plan.texts.tower_key(plan.texts.towers[w.tower]),
    script:
        "../scripts/embed_texts.py"
