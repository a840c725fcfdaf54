"""A PR of a small repository of PyTorch's shape, from wheels on an index on this disk."""

import subprocess
import zipfile

import pytest

from tests.envs.extension import git
from tests.support import runner

LINES = "".join(f"line_{number} = 0\n" for number in range(20))


class Project:
    def __init__(self, folder):
        self.repo, self.index, self.nights = folder / "pytorch", folder / "index", []
        git(folder, "init", "--quiet", "--initial-branch=main", self.repo)
        (self.index / "torch").mkdir(parents=True)
        self.commit("First", {"version.txt": "2.15.0a0\n", "torch/__init__.py": LINES})

    def commit(self, subject, files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(exist_ok=True)
            (self.repo / name).write_text(text)
        git(self.repo, "add", ".")
        git(self.repo, "commit", "--quiet", "--allow-empty", "-m", subject)
        return git(self.repo, "rev-parse", "HEAD")

    def pull(self, number, files, is_open=True):
        git(self.repo, "checkout", "--quiet", "--detach")
        git(self.repo, "update-ref", f"refs/pull/{number}/head", self.commit("Work", files))
        git(self.repo, "checkout", "--quiet", "main")
        if not is_open:
            self.commit(f"The change (#{number})", files)

    def night(self, day, has_wheel=True):
        subject = f"2026-12-{day} nightly release ({git(self.repo, 'rev-parse', 'HEAD')})"
        parents = [word for night in self.nights[-1:] for word in ("-p", night)]
        self.nights.append(git(self.repo, "commit-tree", "HEAD^{tree}", *parents, "-m", subject))
        git(self.repo, "update-ref", "refs/heads/nightly", self.nights[-1])
        if has_wheel:
            self._publish(f"2.15.0.dev202612{day}+cpu")

    def _publish(self, version):
        file, about = f"torch-{version}-py3-none-any.whl", f"torch-{version}.dist-info"
        with zipfile.ZipFile(self.index / "torch" / file, "w") as wheel:
            for source in self.repo.glob("torch/*.py"):
                wheel.write(source, f"torch/{source.name}")
            wheel.writestr("torch/version.py", f"day = {version[-6:-4]}")
            metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
            wheel.writestr(f"{about}/METADATA", metadata)
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{about}/RECORD", "")
        with (self.index / "torch" / "index.html").open("a") as page:
            page.write(f'<a href="{file}">{file}</a>')

    def prepare(self, number):
        options = "--repo", self.repo, "--index", self.index.as_uri(), "--venv"
        return runner("envs", "prepare", number, *options)


@pytest.fixture
def project(tmp_path, own_home):
    return Project(tmp_path)


def on_both_sides(home, number, expression):
    code = f"import torch, torch.version; print({expression})"
    pythons = (home / "envs" / f"{side}_{number}" / "bin" / "python" for side in ("ref", "pr"))
    return [subprocess.check_output([own, "-Ic", code], text=True).strip() for own in pythons]


def test_a_pr_of_python_alone_is_laid_over_the_nearest_wheel(project, own_home):
    project.night(10)
    project.night(11)
    later = LINES.replace("line_1 = 0", "line_1 = 1")
    project.commit("After the last wheel", {"torch/__init__.py": later})
    project.night(12, has_wheel=False)
    changed = later.replace("line_18 = 0", "from torch.added import line_18")
    project.pull(
        5, {"torch/__init__.py": changed, "torch/added.py": "line_18 = 7", "test/a.py": ""}
    )
    ran = project.prepare(5)
    assert ran.status == 0, ran.err
    assert "laid over the nightly wheel torch==2.15.0.dev20261211" in ran.out
    shown = "torch.version.day, torch.line_1, torch.line_18"
    assert on_both_sides(own_home, 5, shown) == ["11 0 0", "11 0 7"]


@pytest.mark.heavy
def test_a_landed_pr_gets_the_wheels_either_side_and_the_report_names_the_rest(
    project, own_home, e2e
):
    project.night(10)
    project.commit("Tidy the manual (#3)", {"docs/a.md": ""})
    project.pull(6, {"aten/a.cpp": ""}, is_open=False)
    project.night(11, has_wheel=False)
    project.commit("Another kernel (#4)", {"aten/b.cpp": ""})
    project.night(12)
    project.commit("Too late (#8)", {})
    project.night(13)
    assert (ran := project.prepare(6)).status == 0, ran.err
    assert on_both_sides(own_home, 6, "torch.version.day") == ["10", "12"]
    options = "--library", "json", "--stmt", "sum(range(99))", "--threshold", "100%"
    notes = e2e("--pr", 6, *options).notes
    assert "2 other commits" in notes and "Too late" not in notes and "The change" not in notes
    assert notes.index("Another kernel (#4)") < notes.index("Tidy the manual (#3)")


def test_a_pr_that_no_wheel_can_serve_says_why(project):
    project.night(10)
    project.pull(1, {"aten/a.cpp": ""})
    assert project.prepare(1).refused(2, "changes more than Python", "--source")
    project.pull(2, {"aten/a.cpp": "a"}, is_open=False)
    assert project.prepare(2).refused(3, "no nightly wheel", "just after PR 2")
    project.commit('Revert "The change (#2)"', {"aten/a.cpp": ""})
    project.night(11)
    assert project.prepare(2).refused(3, "was reverted")
