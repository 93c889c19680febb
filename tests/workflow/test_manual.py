"""The tutorial and the page on extending, followed as a reader would."""

import json
import os
import re
import subprocess

import pytest
from projects import BIN, planned, read_rows

from avcap.formats.outputs import read_output
from avcap.project import ROOT

pytestmark = pytest.mark.slow


def follow(page, folder):
    """Saves each block whose first line names a file, and runs each block of commands.

    Returns what each block printed, and what the page shows after it.
    """
    script, shown = [], []
    for kind, text in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL):
        if kind == "sh":
            script.append(text + "echo '<end of block>'\n")
            shown.append("")
        elif kind == "text":
            shown[-1] = text
        elif name := re.match(r"# (\S+)\n", text):
            script.append(f"cat > {name[1]} <<'END OF FILE'\n{text}END OF FILE\n")
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", "".join(script)], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return list(zip(done.stdout.split("<end of block>\n"), shown, strict=False))


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    return folder / "tutorial", follow("tutorial.md", folder)


@pytest.fixture(scope="module")
def extended(tutorial):
    return tutorial[0], follow("extending.md", tutorial[0])


def test_the_tutorial_prints_what_it_shows_but_for_figures_and_captions(tutorial):
    def shape(text):
        return re.sub(r'\d\.\d+|"caption": ".*?"|\s', "", text)

    assert sum(bool(shown) for _, shown in tutorial[1]) == 3
    for printed, shown in tutorial[1]:
        assert shape(shown) in shape(printed)


def test_the_tutorial_s_fusion_beats_each_modality(tutorial):
    rows = read_rows(tutorial[0] / "results/videos/first/scores.csv")
    cider = {row["system"]: float(row["cider"]) for row in rows if row["split"] == "test"}
    assert cider["best"] > max(cider["resnet"], cider["mfcc"])


def test_a_user_s_system_and_metric_are_in_the_table_the_report_and_avcap_caption(extended):
    folder, printed = extended
    results = folder / "results/videos/mine"
    for text in ((results / "table.md").read_text(), (results / "report.html").read_text()):
        assert all(word in text for word in ("nearest-picture", "nearest-sound", "word_f1"))
    assert all(0 < float(row["word_f1"]) < 1 for row in read_rows(results / "scores.csv"))
    row = json.loads(next(own for own, _ in printed if "models/both" in own or '"path"' in own).splitlines()[-1])
    assert row["caption"] == read_output(results / "captions/both/mbr-word_f1.test.jsonl")[row["id"]]


def test_an_edit_to_a_user_s_system_reruns_it_and_a_comment_does_not(extended):
    folder, arguments = extended[0], ["--configfile", "mine.yaml"]
    source = (folder / "my_systems.py").read_text()
    (folder / "my_systems.py").write_text(f"{source}# a remark\n")
    assert not planned(folder, arguments=arguments)
    (folder / "my_systems.py").write_text(source.replace(".mean(0)", ".max(0)"))
    jobs = planned(folder, arguments=arguments)
    assert (jobs["build_neighbours"], jobs["features_shard"]) == (2, 0)


def test_a_user_s_fusion_and_decoder_are_scored_and_the_fusion_s_folder_captions(extended):
    folder, printed = extended
    results = folder / "results/videos/mine"
    cider = {row["system"]: float(row["cider"]) for row in read_rows(results / "scores.csv")}
    assert min(cider["gated"], cider["transformer"]) > max(cider["nearest-picture"], cider["nearest-sound"])
    record = json.loads((results / "attention/gated/test.jsonl").read_text().splitlines()[0])
    assert set(record["attention"]) == {"thumbnail", "mfcc"}
    row = json.loads(printed[-1][0].splitlines()[-1])
    assert row["caption"] == read_output(results / "captions/gated/beam.test.jsonl")[row["id"]]


def test_an_edit_to_a_user_s_fusion_retrains_only_its_system(extended):
    file = extended[0] / "my_fusions.py"
    source = file.read_text()
    file.write_text(source.replace("torch.sigmoid", "torch.tanh"))
    jobs = planned(extended[0], arguments=["--configfile", "mine.yaml"])
    file.write_text(source)
    assert (jobs["train_system"], jobs["generate_system"], jobs["features_shard"]) == (1, 1, 0)


def test_the_page_on_experiments_ends_in_a_latex_table(real_data, tmp_path):
    (tmp_path / "data").symlink_to(real_data)
    extending = (ROOT / "docs/extending.md").read_text()
    (tmp_path / "my_fusions.py").write_text(re.search(r"# my_fusions.py\n.*?(?=^```)", extending, re.M | re.S)[0])
    printed, shown = follow("experiments.md", tmp_path)[0]
    assert re.sub(r"[\d.*†★ -]", "", shown) in re.sub(r"[\d.*†★ -]", "", printed)
    summary = [row for row in read_rows(tmp_path / "results/grid/paper/summary.csv") if row["split"] == "test"]
    assert [(row["seeds"], float(row["bleu4"]) > 0.1) for row in summary] == [("3", True)] * 2
    assert (tmp_path / "table.tex").read_text().count(r"$\pm$") == 2 * 4 + 1
