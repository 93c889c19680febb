rule scores:
    input:
        captions=[file for *_, files in decodings() for file in files],
        selection=f"{EXPERIMENT}/selection.json",
    output:
        scores=f"{EXPERIMENT}/scores.csv",
        comparisons=f"{EXPERIMENT}/comparisons.csv",
    log:
        f"{EXPERIMENT}/logs/scores.log",
    conda:
        "../../envs/avcap.yaml"
    threads: THREADS.each(1)
    params:
        key=lambda _: as_key(version=1, decodings=decodings(), **settings.scoring.key()),
    script:
        "../scripts/scores.py"
