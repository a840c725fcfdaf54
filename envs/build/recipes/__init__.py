"""What to build and measure for a known PR. A recipe is one file here, named after its number."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from runner.envs.build.preflight import CardModel


@dataclass(frozen=True)
class Recipe:
    """`releases` has the requirements of `ref` and `pr`, if released builds bracket the PR.

    toolchain    the packages from conda-forge that its source is built with
    newest_cuda  the last release of CUDA that its source compiles with
    newest_card  the highest compute capability that this release knows
    """

    pr: int
    op: str
    dtypes: list[str]
    cases_per_dtype: dict[str, int]
    python: str
    releases: dict[str, list[str]] = field(default_factory=dict)
    toolchain: list[str] = field(default_factory=list)
    newest_cuda: str | None = None
    newest_card: list[int] | None = None

    def is_older_than(self, card: CardModel) -> bool:
        return bool(self.newest_card and list(card.capability) > self.newest_card)


def recipes() -> dict[int, Recipe]:
    files = {int(file.stem): file for file in sorted(Path(__file__).parent.glob("*.toml"))}
    return {pr: Recipe(pr, **tomllib.loads(file.read_text())) for pr, file in files.items()}
