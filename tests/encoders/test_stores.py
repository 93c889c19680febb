import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avcap.core.errors import UserError
from avcap.formats import resumable
from avcap.formats.store import Entry, Store, create_store
from avcap.stages.shard_files import update_shard

SETTINGS = {"model": "toy"}


def update(path, identities, settings=SETTINGS, dies_after=None):
    """Returns the clips that had to be computed. A clip's value is its identity, so a stale one shows."""
    computed = []

    def compute(clip_ids):
        for clip_id in clip_ids:
            if len(computed) == dies_after:
                raise KeyboardInterrupt
            computed.append(clip_id)
            yield clip_id, Entry(np.full((2, 3), float(identities[clip_id]), np.float32))

    update_shard(
        path, settings, identities, compute, lambda i, facts: {} if facts["identity"] == identities[i] else None
    )
    with Store(path) as store:
        assert {i: store.mapped(i)[1, 2] for i in store} == {i: float(x) for i, x in identities.items()}
    return computed


ids = st.text(st.sampled_from("a/.%2Fé -"), min_size=1, max_size=3)


@given(st.lists(st.dictionaries(ids, st.sampled_from("12"), max_size=5), max_size=4))
def test_only_new_and_changed_clips_are_computed(tmp_path_factory, versions):
    path, before = tmp_path_factory.mktemp("store") / "1of1.h5", {}
    for identities in versions:
        assert update(path, identities) == [i for i in identities if before.get(i) != identities[i]]
        before |= identities  # a clip that leaves is kept


def test_other_settings_reuse_nothing_and_nothing_is_kept_twice(tmp_path):
    update(tmp_path / "1of1.h5", {"x": "1"})
    assert update(tmp_path / "1of1.h5", {"x": "1"}, {"model": "toy", "stride": 2}) == ["x"]
    assert [file.name for file in tmp_path.iterdir()] == ["1of1.h5"]


def test_a_killed_job_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(resumable, "SECONDS_PER_PART", 0)
    identities = dict.fromkeys("abcde", "1")
    with pytest.raises(KeyboardInterrupt):
        update(tmp_path / "1of1.h5", identities, dies_after=3)
    assert not (tmp_path / "1of1.h5").exists()
    assert update(tmp_path / "1of1.h5", identities) == ["d", "e"]


def test_a_newer_format_is_refused(tmp_path):
    with create_store(tmp_path / "1of1.h5", SETTINGS) as file:
        file.attrs["format_version"] = 99
    with pytest.raises(UserError, match="newer avcap"):
        Store(tmp_path / "1of1.h5")
