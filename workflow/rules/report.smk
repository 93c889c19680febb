rule table:
    input:
        **REPORTED,
    output:
        report(f"{EXPERIMENT}/table.md", category="Results"),
        f"{EXPERIMENT}/experiment.json",
    log:
        f"{EXPERIMENT}/logs/table.log",
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda _: as_key(version=1, outline=outline(plan), attention=list(ATTENTION), made_from=plan.identity()),
        setup=lambda _: Untracked(setup_of(plan)),
    script:
        "../scripts/table.py"


rule page:
    input:
        **REPORTED,
        scores=f"{EXPERIMENT}/scores.csv",
        comparisons=f"{EXPERIMENT}/comparisons.csv",
        clips=f"{EXPERIMENT}/clips.csv",
        captions=[file for *_, files in SHOWN_CAPTIONS for file in files],
        histories=CURVES.values(),
        frames=shards(plan.data, "frames/thumbnails"),
        audio=shards(plan.data, "audio/16000-mix"),
        receipts=receipts(plan.data, "video"),
    output:
        report(f"{EXPERIMENT}/report.html", category="Results"),
    log:
        f"{EXPERIMENT}/logs/page.log",
    conda:
        "../../envs/avcap.yaml"
    params:
        key=lambda _: as_key(
            version=2,
            outline=outline(plan),
            captions=SHOWN_CAPTIONS,
            attention=list(ATTENTION),
            curves=list(CURVES),
            confidence=settings.scoring.confidence,
        ),
        logs=lambda _: Untracked(stage_logs()),
        sources=lambda _: Untracked(
            {c.id: c.video for c in plan.data.dataset.clips if c.split == settings.report.shown}
        ),
    script:
        "../scripts/page.py"
