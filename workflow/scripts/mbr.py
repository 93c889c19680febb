from pathlib import Path

import avcap.stages.start  # noqa: F401
from avcap.search.integrate import integrate
from avcap.settings.scoring import MbrSettings
from avcap.stages.coverage import read_selection
from avcap.stages.job import job, paths

with job(snakemake) as key:
    captions = read_selection(Path(snakemake.input.selection))
    integrate(
        nbest=[paths(files) for files in key["members"]],
        weights=key["weights"],
        utility=key["utility"][0] if "utility" in key else snakemake.wildcards.utility,
        settings=MbrSettings(**key["mbr"]),
        training_captions=captions["train"],
        validation=captions["val"],
        test_ids=list(captions["test"]),
        outputs={"val": Path(snakemake.output.val), "test": Path(snakemake.output.test)},
        choices=Path(snakemake.output.choices),
        threads=snakemake.threads,
        screen=key["screen"],
    )
