import json
import shutil
import sys

import pytest

from benchmarks.planting import planted
from runner.bisection.search import BuildTrial, Grade, Search
from runner.envs.build.compiling import BuildOptions
from runner.envs.build.kept_builds import KeptBuilds
from runner.envs.build.revision import Repository
from tests.envs.extension import HEADER, commit, git, write_extension
from tests.support import PYTHON, runner

GRADES = {".": Grade.GOOD, "S": Grade.SLOW, "x": Grade.SKIPPED, "?": Grade.UNDECIDED}


@pytest.mark.parametrize(
    ("builds", "first_slow", "suspects"),
    [
        ("...SSSSS", 3, []),
        (".SS.", 1, []),
        ("x.x.?..SxS", 7, []),
        ("..xSS", None, [2, 3]),
        ("..?SS", None, [2, 3]),
        ("....", None, []),
        ("xx.", None, []),
    ],
)
def test_the_first_slow_build_is_named_or_none_is(builds, first_slow, suspects):
    answer = Search(len(builds), lambda ref, new: BuildTrial(ref, new, GRADES[builds[new]])).run()
    assert (answer.first_slow, list(answer.possible)) == (first_slow, suspects)


def test_a_long_range_takes_few_builds_and_a_fluke_names_none():
    search = Search(1000, lambda ref, new: BuildTrial(ref, new, GRADES[".S"[new >= 617]]))
    assert (search.run().first_slow, len(search.trials) <= 13) == (617, True)
    fluke = Search(4, lambda ref, new: BuildTrial(ref, new, GRADES[".S"[(ref, new) == (0, 3)]]))
    assert fluke.run().first_slow is None


@pytest.mark.heavy
def test_a_list_of_environments_is_bisected(e2e, tmp_path):
    builds = [
        planted(PYTHON, tmp_path / name, {"numpy.cumsum": (share, "True")})
        for name, share in (("good", 0.0), ("slow", 5.0), ("last", 5.0))
    ]
    options = ("--op", "cumsum", "--cases", 1, "--max-numel", 3000, "--threshold", "60%")
    ran = e2e("--ref", builds[0], "--new", builds[2], *options, "--no-hunt")
    done = runner("bisect", ran.folder, *builds, "--out", tmp_path / "b", "--format", "json")
    assert (done.status, json.loads(done.out)["first_slow"]) == (0, str(builds[1]))


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_branch_is_followed_at_night_and_its_commits_bisected(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    repo, commits = tmp_path / "a repo", []
    git(tmp_path, "init", "--quiet", "--initial-branch=main", repo)
    (repo / "vendor").mkdir()
    (repo / "vendor" / "repeats.h").write_text(HEADER)
    for slow_when in ("0", "not C", "0 * 1", "1"):
        write_extension(repo, slow_when)
        commits.append(commit(repo))
    source = Repository(str(repo))
    python = "{}.{}".format(*sys.version_info)
    ref = KeptBuilds(tmp_path / "home" / "commits", "bisect", python, print)
    ref = ref.commit(source, source.commits(commits[0][:8], "main")[0], BuildOptions(["numpy"]))
    (tmp_path / "n.toml").write_text(
        f'history = "h"\n[ref]\nenvironment = "{ref.prefix}"\n'
        '[new]\ngit = "a repo"\nbranch = "main"\nrequirements = ["numpy"]\n'
        '[cases]\nstmt = "tiny.total(x)"\nsetup = "import tiny"\nfixed = 1\nfresh = 0\n'
        'max_numel = 100\nthreshold = "60%"\nhunt = false\n'
    )
    night = runner("nightly", tmp_path / "n.toml", "--format", "json")
    assert (night.status, commits[3][:10] in night.out) == (1, True), night.out
    options = ["--repo", repo, "--require", "numpy", "--out", tmp_path / "b", "--format", "json"]
    done = runner("bisect", json.loads(night.out)["folder"], f"{commits[0]}..main", *options)
    answer = json.loads(done.out)
    assert (done.status, answer["first_slow"]) == (0, commits[3][:10])
    assert [trial["build"] for trial in answer["trials"] if trial["result"] == "skipped"] == [
        commits[1][:10]
    ]
