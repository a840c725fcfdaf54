"""What to build and measure for a known PR. A recipe is one file here, named after its number."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Recipe:
    """`releases` has the requirements of `ref` and `pr`, if released builds bracket the PR."""

    pr: int
    op: str
    dtypes: list[str]
    cases_per_dtype: dict[str, int]
    python: str
    releases: dict[str, list[str]] = field(default_factory=dict)


def recipes() -> dict[int, Recipe]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {int(f.stem): Recipe(int(f.stem), **tomllib.loads(f.read_text())) for f in files}
