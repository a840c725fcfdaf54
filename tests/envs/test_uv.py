"""pip's variables mean to runner what they mean to pip. The indexes are local folders."""

import os

from runner.envs.build.kept_builds import KeptBuilds
from runner.envs.tools import uv


def newest(**variables):
    return uv.newest(["tiny"], uv.OWN_PYTHON, {**os.environ, **variables})


def test_an_extra_index_does_not_hide_the_main_one(index):
    assert newest(PIP_INDEX_URL=index("a", 2), PIP_EXTRA_INDEX_URL=index("b", 1)) == ["tiny==2"]


def test_the_users_own_setting_for_uv_wins(index):
    assert newest(PIP_INDEX_URL=index("a", 2), UV_INDEX_URL=index("b", 1)) == ["tiny==1"]


def test_links_are_separated_by_spaces(index):
    links = f"{index('b', 2)}/tiny {index('c', 3)}/tiny"
    assert newest(PIP_INDEX_URL=index("a", 1), PIP_FIND_LINKS=links) == ["tiny==3"]


def test_a_build_that_is_pruned_leaves_the_cache_too(index, tmp_path, monkeypatch):
    kept = KeptBuilds(tmp_path / "kept", "me", uv.OWN_PYTHON, print)
    for version in (1, 2, 3):
        monkeypatch.setenv("PIP_INDEX_URL", index("a", version))
        kept.newest(["tiny"], False, None)
        assert list(kept.folder.glob(f".uv-cache/**/tiny_{version}.py"))
        kept.prune(1, [])
    assert [file.name for file in kept.folder.rglob("tiny_?.py")] == ["tiny_3.py"]
