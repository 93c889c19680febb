rule mbr_system:
    input:
        lists=lambda w: [file for files in member_lists(w.late) for file in files],
        selection=SELECTION.format(dataset=plan.data.name),
    output:
        val=f"{EXPERIMENT}/captions/{{late}}/mbr-{{utility}}.val.jsonl",
        test=f"{EXPERIMENT}/captions/{{late}}/mbr-{{utility}}.test.jsonl",
        choices=f"{EXPERIMENT}/captions/{{late}}/mbr-{{utility}}.json",
    log:
        f"{EXPERIMENT}/logs/mbr/{{late}}.{{utility}}.log",
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(len(plan.late) * len(settings.mbr.utilities))
    params:
        key=lambda w: as_key(
            version=1,
            members=member_lists(w.late),
            weights=plan.late[w.late].weights,
            screen=plan.late[w.late].screen,
            mbr=settings.mbr.model_dump(exclude={"utilities"}),
            **({"utility": [u.spec, u.identity]} if (u := settings.mbr.named_utilities[w.utility]).identity else {}),
        ),
    script:
        "../scripts/mbr.py"
