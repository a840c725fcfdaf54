"""From the settings to the source of a run's cases."""

from pkgutil import resolve_name

from runner.analysis.errors import UserError
from runner.settings import DECLARED, SOURCES, Cases, Resources, Settings
from runner.sources.recipe import recipe_or_operators
from runner.sources.setting_checks import check_settings
from runner.sources.source import SHAPING, Source


def select(settings: Settings, resources: Resources | None = None) -> Source:
    check_settings(settings)
    resources, unset = resources or Resources(), vars(Cases())
    given = [name for name, value in vars(settings.cases).items() if value != unset[name]]
    chosen = next((name for name in given if name in SOURCES), None)
    if not chosen:
        return recipe_or_operators(settings, resources)
    source: Source = resolve_name(f"runner.sources.{SOURCES[chosen]}")(settings, resources)
    for name in given:
        if name in (*SOURCES, *SHAPING) and name not in (chosen, *source.takes):
            raise UserError(f"{_flag(chosen)} chooses the cases, so it goes with no {_flag(name)}")
    return source


def _flag(setting: str) -> str:
    return DECLARED[setting].flag if setting in DECLARED else f"a {setting}"
