from dataclasses import fields, replace

import pytest

from runner.analysis.errors import UserError
from runner.analysis.runs.run_folder import create_run, read_manifest
from runner.comparison.earlier_runs import settings_again, settings_to_resume
from runner.settings import Cases, Method, Resources, Settings, Sides
from runner.sides.preparing import environment_specs
from tests.analysis.made_up import case, made_up_run


def stored(folder, **settings):
    return made_up_run(folder, [(case(0), 1.0)], **settings).folder


def test_no_two_settings_share_a_name():
    names = [member.name for group in (Sides, Cases, Method, Resources) for member in fields(group)]
    assert len(names) == len(set(names))


def test_settings_read_back_as_they_were_stored():
    settings = Settings.of(shapes=((2, 3),), carried=(case(1),), new_vars={"A": "1"}, hunt=False)
    assert Settings.from_stored(settings.stored()) == settings


def test_a_resumed_run_remembers_its_hunt_and_timeout_unless_given_others(tmp_path):
    run = stored(tmp_path, ref="a", new="b", hunt=False, timeout=5.0)
    for given in ({}, {"ref": "a", "new": "b"}):
        assert settings_to_resume(run, given).method == Method(hunt=False, timeout=5)
    assert settings_to_resume(run, {"hunt": True, "timeout": 120.0}).method == Method()
    with pytest.raises(UserError, match=r"threshold was 0\.05"):
        settings_to_resume(run, {"threshold": 0.1})


@pytest.mark.parametrize(("cache", "on_cpu"), [("warm", False), ("cold", True)])
def test_a_run_stored_with_flush_l2_stays_cold_on_gpus_and_as_it_was_on_cpus(
    tmp_path, cache, on_cpu
):
    manifest = read_manifest(stored(tmp_path / "now", ref="a", new="b", cache=cache))
    earlier = replace(manifest, settings=manifest.settings | {"flush_l2": True})
    with create_run(run := tmp_path / "earlier", earlier):
        pass
    options = read_manifest(run).options
    assert (options.flushes("cuda"), options.flushes("cpu")) == (True, on_cpu)
    for settings in (settings_to_resume(run, {}), settings_again(run, ["ab"], None, None)):
        assert settings.method.cache == options.cache


def test_again_keeps_the_sides_and_the_method_and_a_noise_study_stays_one(tmp_path):
    given = {"test_variance": True, "ref_vars": {"A": "1"}, "ref_setup": "a = 1", "timeout": 5.0}
    again = settings_again(stored(tmp_path, pr=7, ops=("sort",), **given), ["ab"], None, None)
    assert environment_specs(again.sides) == ("ref_7", "ref_7")
    assert all(again.flat()[name] == value for name, value in given.items())
    assert again.cases == Cases(cases_from=str(tmp_path), case_ids=("ab",))
