"""Package indexes that are local folders."""

import os
import zipfile

import pytest


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))

    def publish(name, version, package="tiny", needs=()):
        (folder := tmp_path / name / package).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(folder / f"{package}-{version}-py3-none-any.whl", "w") as wheel:
            about = f"{package}-{version}.dist-info"
            wheel.writestr(f"{package}_{version}.py", "")
            lines = ["Metadata-Version: 2.1", f"Name: {package}", f"Version: {version}"]
            lines += [f"Requires-Dist: {needed}" for needed in needs]
            wheel.writestr(f"{about}/METADATA", "\n".join(lines))
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{about}/RECORD", "")
        links = (f'<a href="{file.name}">{file.name}</a>' for file in folder.glob("*.whl"))
        (folder / "index.html").write_text("".join(links))
        return folder.parent.as_uri()

    return publish
