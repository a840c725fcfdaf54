import pytest


@pytest.fixture(autouse=True)
def own_catalogues(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "runner"))
