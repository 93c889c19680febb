rule train_system:
    input:
        unpack(trained_inputs),
        unpack(lambda w: text_inputs(w.trained, w.stage == "pretrained")),
        pretrained=pretrained_model,
    output:
        model=model_files("{trained}", "{stage}"),
        history=f"{EXPERIMENT}/{{stage}}/{{trained}}/history.csv",
    log:
        f"{EXPERIMENT}/logs/{{stage}}/{{trained}}.log",
    priority: 5
    conda:
        "../../envs/avcap.yaml"
    threads: system_threads
    resources:
        device=settings.device,
        gpu=plan.gpus,
    params:
        key=lambda w: plan.training_key(w.trained, w.stage),
        towers=lambda w: Untracked(list(plan.trained[w.trained].towers)),
    script:
        "../scripts/train.py"
