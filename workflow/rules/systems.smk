# Each kind of system gets these two rules, under names of its own, so that a profile can give each its resources.

for example, names in plan.kinds():
    BUILD, GENERATE = example.rule_names()
    FOLDER = f"{EXPERIMENT}/{{stage}}/{{system}}"

    if example.description:

        rule:
            name:
                BUILD
            input:
                selection=lambda w: f"results/{plan.data_of(system_of(w)).name}/{settings.experiment}/selection.json",
                features=lambda w: feature_files(system_of(w)),
                texts=lambda w: f"{TEXTS}/captions.json" if system_of(w).text_encoders else [],
                vectors=lambda w: [f"{TEXTS}/{name}.npy" for name in plan.towers_of(system_of(w))],
                pretrained=lambda w: model_files(system_of(w), "pretrained") if system_of(w).pretraining else [],
                member_lists=lambda w: member_lists(system_of(w)),
                member_models=lambda w: [file for member in system_of(w).members for file in model_files(member)],
            output:
                [(directory if x in example.subfolders else str)(f"{FOLDER}/{x}") for x in example.model_files()],
                [f"{FOLDER}/history.csv"] if "history" in example.writes else [],
            log:
                f"{EXPERIMENT}/logs/{{stage}}/{{system}}.log",
            wildcard_constraints:
                system=one_of(names),
            priority: 5
            conda:
                "../../envs/avcap.yaml"
            threads: lambda w: plan.threads_of(w.system, THREADS) if system_of(w).files else 1
            resources:
                device="cpu" if example.workload == "light" else settings.device,
                gpu=plan.gpus if example.files and example.workload != "light" else 0,
            params:
                key=lambda w: as_key(**system_of(w).key()),
                system=lambda w: pickled(system_of(w)),
                folder=lambda w: Untracked(Path(EXPERIMENT, w.stage, w.system)),
            script:
                "../scripts/build.py"

    rule:
        name:
            GENERATE
        input:
            selection=f"{EXPERIMENT}/selection.json",
            features=lambda w: feature_files(system_of(w)),
            model=lambda w: model_files(system_of(w)),
            frames=shards(plan.data, "frames/thumbnails") if example.reads != "lists" else [],
            audio=shards(plan.data, "audio/16000-mix") if "attention" in example.writes else [],
            receipts=receipts(plan.data, "video") if example.reads == "clips" else [],
            member_lists=lambda w: member_lists(system_of(w)),
            outside=lambda w: system_of(w).outside_files,
        output:
            nbest=[f"{EXPERIMENT}/nbest/{{system}}/{x}.jsonl" for x in SPLITS if "nbest" in example.writes],
            captions=[f"{EXPERIMENT}/captions/{{system}}/{d}.{x}.jsonl" for d in example.decodings for x in SPLITS],
            attention=[f"{EXPERIMENT}/attention/{{system}}/{x}.jsonl" for x in SPLITS if "attention" in example.writes],
            choices=[
                f"{EXPERIMENT}/captions/{{system}}/{d}.json" for d in example.decodings if "choices" in example.writes
            ],
        log:
            f"{EXPERIMENT}/logs/generate/{{system}}.log",
        wildcard_constraints:
            system=one_of(names),
        conda:
            "../../envs/avcap.yaml"
        threads: lambda w: plan.threads_of(w.system, THREADS)
        resources:
            device="cpu" if example.workload == "light" else settings.device,
            gpu=0 if example.workload == "light" else plan.gpus,
        params:
            key=lambda w: plan.generation_key(w.system),
            system=lambda w: pickled(system_of(w)),
            folder=lambda w: Untracked(Path(EXPERIMENT, "models", w.system)),
            journal=lambda w: Untracked(Path(DATA, "zero-shot", f"{digest([EXPERIMENT, w.system])}.journal")),
            sources=Untracked(plan.data.held_out_videos if example.reads == "clips" else {}),
            dataset=Untracked(plan.data.dataset if example.outside_files else None),
        script:
            "../scripts/generate.py"
