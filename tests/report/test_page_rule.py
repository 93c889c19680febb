import json
import subprocess
import sys
from zipfile import ZipFile

import pytest
import yaml
from lxml import html
from projects import ODD_IDS, call, planned, read_rows, run, small_project

pytestmark = pytest.mark.slow

RESULTS = "results/small/trial"
THEIRS = "<script>alert(1)</script> --> a ball"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = small_project(tmp_path_factory.mktemp("report"))
    (folder / "theirs.jsonl").write_text("".join(json.dumps({"id": i, "caption": THEIRS}) + "\n" for i in ODD_IDS))
    config = yaml.safe_load((folder / "config/config.yaml").read_text())
    config["systems"].append({"name": "theirs", "nbest": "theirs.jsonl"})
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config))
    run(folder, target=["report"])
    return folder


@pytest.fixture
def page(project):
    return html.parse(project / RESULTS / "report.html").getroot()


def test_the_page_shows_the_runs_scores_and_intervals(project, page):
    rows = page.xpath("//*[@id='scores']/div//tbody/tr")
    shown = {tuple(row.find_class("score")[-1].text_content().split()) for row in rows}
    lines = [line for line in read_rows(project / RESULTS / "scores.csv") if line["split"] == "test"]
    figures = [[float(line[f"cider{end}"]) for end in ("", "_low", "_high")] for line in lines]
    assert len(rows) == 4
    assert shown == {(f"{score:.3f}", f"{low:.3f}–{high:.3f}") for score, low, high in figures}


def test_every_clip_has_frames_and_each_systems_caption_with_moments(project, page):
    references = {row["id"]: row["caption"] for row in read_rows(project / "data/captions.csv")}
    cards = page.xpath("//*[@id='gallery']//article")
    assert [card.xpath(".//h4/span")[0].text for card in cards] == sorted(ODD_IDS)
    for card in cards:
        seeing, fused, outside, _ = card.find_class("caption")
        assert (len(card.xpath(".//img")), len(card.xpath(".//video")), outside.text) == (4, 1, THEIRS)
        has_sound = "in silence" not in references[card.xpath(".//h4/span")[0].text]
        for caption, modalities in ((seeing, 1), (fused, 1 + has_sound)):
            moments = [float(at) for at in caption.xpath(".//@data-at")]
            assert len(moments) == modalities * len(caption.find_class("word")) > 0
            assert 0 <= min(moments) <= max(moments) <= 2


def test_each_model_has_a_curve_and_each_stage_a_time(page):
    assert page.xpath("//*[@id='learning']//figcaption/b/text()") == ["colour", "colour+mfcc"]
    assert page.xpath("//*[@id='time']//tbody//th/text()")[-4:] == ["train", "generate", "mbr", "score"]
    assert "No finished log" not in page.text_content()


def test_the_page_reruns_with_the_table(project):
    assert not planned(project)["page"]
    assert set(planned(project, "published={source: a paper, encoders: {}, results: []}")) == {"table", "page"}


def test_snakemakes_own_report_holds_both(project):
    call(project, "snakemake", "--cores", "1", "report", "--report", "all.zip")
    with ZipFile(project / "all.zip") as archive:
        held = [archive.read(name) for name in archive.namelist()]
    assert all((project / RESULTS / name).read_bytes() in held for name in ("table.md", "report.html"))


def test_the_page_needs_no_torch():
    code = "import sys, avcap.report.page; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
