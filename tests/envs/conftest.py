"""Package indexes that are local folders."""

import os
import zipfile

import pytest


@pytest.fixture
def index(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))

    def publish(name, version, package="tiny", needs=(), code="", day="2020-01-01"):
        (folder := tmp_path / name / package).mkdir(parents=True, exist_ok=True)
        file = f"{package}-{version}-py3-none-any.whl"
        with zipfile.ZipFile(folder / file, "w") as wheel:
            about = f"{package}-{version}.dist-info"
            wheel.writestr(f"{package}_{version}.py", code)
            lines = ["Metadata-Version: 2.1", f"Name: {package}", f"Version: {version}"]
            lines += [f"Requires-Dist: {needed}" for needed in needs]
            wheel.writestr(f"{about}/METADATA", "\n".join(lines))
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{about}/RECORD", f"{package}_{version}.py,,")
        link = f'<a href="{file}" data-upload-time="{day}T00:00:00Z">{file}</a>'
        with (folder / "index.html").open("a") as page:
            page.write(link)
        return folder.parent.as_uri()

    return publish
