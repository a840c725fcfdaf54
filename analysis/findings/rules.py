"""A rule: a condition on a case's features, in words that a kernel developer would use."""

from collections.abc import Mapping
from dataclasses import dataclass

from analysis.findings.features import is_number
from analysis.runs.cases import Argument

Features = Mapping[str, Argument]


@dataclass(frozen=True)
class Among:
    feature: str
    values: tuple[Argument, ...]

    def holds(self, features: Features) -> bool:
        return self.feature in features and features[self.feature] in self.values

    def __str__(self) -> str:
        if len(self.values) > 1:
            return f"{self.feature} in {{{', '.join(map(str, self.values))}}}"
        [value] = self.values
        if self.feature == "contiguous":
            return "contiguous" if value else "not contiguous"
        if " is " in self.feature:
            return self.feature if value else self.feature.replace(" is ", " is not ")
        return f"{self.feature} {value}" if isinstance(value, str) else f"{self.feature} = {value}"


@dataclass(frozen=True)
class Bound:
    """`feature >= limit` if `above`, else `feature < limit`. No case known lies inside `gap`."""

    feature: str
    above: bool
    limit: float
    gap: tuple[float, float] = (0, 0)

    def holds(self, features: Features) -> bool:
        value = features.get(self.feature)
        return is_number(value) and (value >= self.limit) == self.above

    def __str__(self) -> str:
        if self.feature.startswith("alignment of "):
            size = self.feature.removeprefix("alignment of ")
            return f"{size} % {self.limit} {'==' if self.above else '!='} 0"
        if self.gap == (1, 2) and not self.above and self.feature != "dim":
            return f"{self.feature} = 1"
        return f"{self.feature} {'>=' if self.above else '<'} {self.limit:,}"


Term = Among | Bound


@dataclass(frozen=True)
class Rule:
    """All of `terms`, and none of `exceptions`."""

    terms: tuple[Term, ...] = ()
    exceptions: tuple["Rule", ...] = ()

    def holds(self, features: Features) -> bool:
        inside = all(term.holds(features) for term in self.terms)
        return inside and not any(each.holds(features) for each in self.exceptions)

    @property
    def conjunctions(self) -> tuple["Rule", ...]:
        return self.exceptions or (self,)

    def __str__(self) -> str:
        text = ", ".join(map(str, self.terms)) or "all inputs"
        exceptions = " or ".join(f"({each})" for each in self.exceptions)
        return f"{text} except {exceptions}" if exceptions else text
