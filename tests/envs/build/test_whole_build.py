from concurrent.futures import ThreadPoolExecutor
from threading import Event

from runner.envs.build.whole_build import build


def test_a_second_builder_waits_and_then_builds_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNER_HOME", str(tmp_path / "home"))
    prefix, record, waiting, second = tmp_path / "env", {"holds": "nothing"}, Event(), []

    def fill():
        second.append(pool.submit(build, prefix, record, None, lambda _: waiting.set()))
        assert waiting.wait(30)
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "python").touch()

    with ThreadPoolExecutor() as pool:
        first = build(prefix, record, fill, print)
    assert second[0].result() == first
