"""From the settings to the source of a run's cases."""

import os
from collections.abc import Callable
from pkgutil import resolve_name

from runner.analysis.errors import UserError
from runner.analysis.runs.metrics import Metric
from runner.envs.build.checkout import Checkout
from runner.settings import DECLARED, SOURCES, Cases, Resources, Settings
from runner.sources.imports import Imports
from runner.sources.recipe import recipe_or_operators
from runner.sources.setting_checks import check_settings
from runner.sources.source import SHAPING, Source
from runner.sources.suites.places import suite_of


def select(settings: Settings, resources: Resources | None = None) -> Source:
    check_settings(settings)
    resources, given = resources or Resources(), _given(settings)
    chosen = next((name for name in given if name in SOURCES), None)
    if _only_imports(settings) and chosen != "cases_from":
        chosen, choice, source = None, "--metric import", Imports(settings, resources)
    elif chosen:
        choice = _flag(chosen, "a ")
        source = resolve_name(f"runner.sources.{SOURCES[chosen]}")(settings, resources)
    else:
        return recipe_or_operators(settings, resources)
    for name in given:
        if name in (*SOURCES, *SHAPING) and name not in (chosen, *source.takes):
            raise UserError(f"{choice} chooses the cases, so it goes with no {_flag(name)}")
    return source


def with_own_cases(settings: Settings, say: Callable[[str], None]) -> Settings:
    """If no case is named, revisions of a project are compared on its suite or its examples."""
    is_named = _only_imports(settings) or {*SOURCES, *SHAPING}.intersection(_given(settings))
    if is_named or not settings.sides.has_revision:
        return settings
    if not (suite := suite_of(Checkout.here())):
        say("the project has no suite for asv or pytest, so its examples are swept, as with --all")
        return settings.updated(all=True)
    harness, path = suite
    say(f"found the project's suite: --{harness} {os.path.relpath(path)}")
    return settings.updated(**{harness: str(path)})


def _only_imports(settings: Settings) -> bool:
    return settings.cases.metrics == (Metric.IMPORTS,)


def _given(settings: Settings) -> list[str]:
    unset = vars(Cases())
    return [name for name, value in vars(settings.cases).items() if value != unset[name]]


def _flag(setting: str, article: str = "") -> str:
    return DECLARED[setting].flag if setting in DECLARED else article + setting
