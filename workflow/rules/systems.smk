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
                features=lambda w: feature_files(system_of(w), plan.data_of(system_of(w))),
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
            selection=f"{PLACE}/selection.json",
            features=lambda w: feature_files(system_of(w), data_at(w)),
            model=lambda w: model_files(system_of(w)),
            frames=lambda w: shards(data_at(w), "frames/thumbnails") if system_of(w).reads != "lists" else [],
            audio=lambda w: shards(data_at(w), "audio/16000-mix") if "attention" in system_of(w).writes else [],
            receipts=lambda w: receipts(data_at(w), "video") if system_of(w).reads == "clips" else [],
            member_lists=lambda w: member_lists(system_of(w), w.place),
            outside=lambda w: system_of(w).outside_files,
        output:
            nbest=[f"{PLACE}/nbest/{{system}}/{x}.jsonl" for x in SPLITS if "nbest" in example.writes],
            captions=[f"{PLACE}/captions/{{system}}/{d}.{x}.jsonl" for d in example.decodings for x in SPLITS],
            attention=[f"{PLACE}/attention/{{system}}/{x}.jsonl" for x in SPLITS if "attention" in example.writes],
            choices=[f"{PLACE}/captions/{{system}}/{d}.json" for d in example.decodings if "choices" in example.writes],
        log:
            f"{PLACE}/logs/generate/{{system}}.log",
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
            journal=lambda w: Untracked(Path("results", data_at(w).name, "zero-shot", f"{digest([DATA, *w])}.journal")),
            sources=lambda w: Untracked(data_at(w).held_out_videos if system_of(w).reads == "clips" else {}),
            dataset=Untracked(plan.data.dataset if example.outside_files else None),
        script:
            "../scripts/generate.py"
