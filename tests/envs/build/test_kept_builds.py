"""Builds that follow a moving requirement."""

import sys
import zipfile

from runner.envs.build.kept_builds import KeptBuilds


def test_a_requirement_is_resolved_afresh_and_only_own_builds_are_pruned(tmp_path, monkeypatch):
    def publish(version):
        (index / "tiny").mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(index / "tiny" / f"tiny-{version}-py3-none-any.whl", "w") as wheel:
            info = f"tiny-{version}.dist-info"
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        links = (f'<a href="{file.name}">x</a>' for file in (index / "tiny").glob("*.whl"))
        (index / "tiny" / "index.html").write_text("".join(links))

    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    index, python = tmp_path / "index", "{}.{}".format(*sys.version_info)
    ours, theirs = (KeptBuilds(tmp_path / "builds", owner, python, print) for owner in "ab")
    built = []
    for version, pre in (("1.0", False), ("1.1", False), ("2.0rc1", False), ("2.0rc1", True)):
        publish(version)
        built.append(ours.newest(["tiny"], pre, index.as_uri()))
    versions = [environment.record["holds"].split()[0] for environment in built]
    assert versions == ["tiny==1.0", "tiny==1.1", "tiny==1.1", "tiny==2.0rc1"]
    foreign = theirs.newest(["tiny"], False, index.as_uri()).prefix
    (mine := tmp_path / "builds" / "mine").mkdir()
    ours.prune(1, [built[0].prefix])
    assert set(ours.folder.glob("[!.]*")) == {built[0].prefix, built[3].prefix, foreign, mine}
