"""From a run of two releases to the commit, and to an issue that tells of it."""

import json

import pytest

import runner as api
from runner.analysis.errors import UserError
from runner.envs.build.revision import Repository
from runner.envs.tools.git import describe
from tests.analysis.made_up import case, made_up_run
from tests.envs.extension import git
from tests.support import runner

CODE = "def count(words):\n    return len({})\n"
FAST, SLOW = "set(words)", "{words[words.index(word)] for word in words}"
# It needs nothing installed, so that a commit builds at once.
BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    name, about = f"tally-{VERSION}-py3-none-any.whl", f"tally-{VERSION}.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("tally.py")
        text = f"Metadata-Version: 2.1\\nName: tally\\nVersion: {VERSION}"
        wheel.writestr(f"{about}/METADATA", text)
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{about}/RECORD", "tally.py,,\\n")
    return name
"""
PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    git(tmp_path, "init", "--quiet", "--initial-branch=main", tmp_path / "repo")
    return tmp_path / "repo"


def commit(repo, message, tag=None):
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    if tag:
        git(repo, "tag", tag)
    return git(repo, "rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("message", "title", "number"),
    [
        ("PERF: track references (#55008)\n\nSee #7", "PERF: track references", 55008),
        ("Merge pull request #12 from a/b\n\nSort by hashing", "Sort by hashing", 12),
        ("Add sinh\n\nPull Request resolved: https://example.org/pull/99", "Add sinh", 99),
        ("Mend #4 (again)", "Mend #4 (again)", None),
    ],
)
def test_a_commit_has_its_title_and_the_number_of_its_pull_request(repo, message, title, number):
    found = describe(repo, commit(repo, message))
    assert (found.title, found.pull_request) == (title, number)


def test_the_commits_of_a_release_begin_where_the_last_ones_branch_parted(repo):
    parting = commit(repo, "one", "v1.1.0")
    git(repo, "checkout", "--quiet", "-b", "maintenance")
    commit(repo, "backport", "v1.1.1")
    git(repo, "checkout", "--quiet", "main")
    commit(repo, "nearly", "v11.2.0")
    release = commit(repo, "two", "release-1.2.0")
    assert Repository(str(repo)).span("1.1.1", "1.2") == (parting, release)
    with pytest.raises(UserError, match=r"has no tag for 1\.3"):
        Repository(str(repo)).span("1.1.1", "1.3")


@pytest.mark.heavy
def test_two_releases_lead_to_the_release_the_commit_and_an_issue(e2e, repo, tmp_path, monkeypatch):
    (wheels := tmp_path / "wheels").mkdir()
    monkeypatch.chdir(repo)
    monkeypatch.setenv("UV_FIND_LINKS", str(wheels))
    monkeypatch.setenv("UV_OFFLINE", "1")
    (repo / "pyproject.toml").write_text(PROJECT)
    for version, body, is_released in ((1, FAST, 1), (2, FAST, 1), (3, SLOW, 0), (3, SLOW, 1)):
        (repo / "tally.py").write_text(CODE.format(body))
        (repo / "backend.py").write_text(backend := f"VERSION = {version}\n{BACKEND}")
        if is_released:
            commit(repo, f"Release {version}", f"v{version}")
            exec(f"{backend}\nbuild_wheel({str(wheels)!r})", {})
        else:
            guilty = commit(repo, "Keep the *first* of each word (#77)")
    code = "--setup", "import tally; words = list(range(200))", "--stmt", "tally.count(words)"
    ran = e2e("--ref", "tally==1", "--new", "tally==3", *code, "--threshold", "100%")
    assert ran.status == 1, ran.err

    done = runner("bisect", ran.folder, "--repo", repo, "--format", "markdown", cwd=tmp_path)
    assert done.status == 0, done.err
    assert done.out.startswith("## tally: tally.count(words) is ")
    assert "since tally==3" in done.out.splitlines()[0] and "tally==2 is good" in done.out
    assert f"It came with {guilty}, from #77: Keep the \\*first\\* of each word" in done.out
    assert "words.index(word)" in done.out and str(tmp_path) not in done.out

    [found] = api.bisect(ran.folder, "tally==2", "tally==3", out=tmp_path / "again")
    assert (found.cause, found.release, found.commit) == (1, "tally==3", None)


def test_sides_with_nothing_between_them_need_a_list_of_builds(tmp_path):
    made_up_run(tmp_path / "run", [(case(n), 2.0) for n in range(4)])
    manifest = json.loads((file := tmp_path / "run" / "run.json").read_text())
    manifest["new"]["build"]["version"] = manifest["ref"]["build"]["version"]
    file.write_text(json.dumps(manifest))
    with pytest.raises(api.Error, match="neither two releases nor two commits"):
        api.bisect(tmp_path / "run")
