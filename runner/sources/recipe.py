"""The source of a PyTorch pull request's cases: its recipe's operator, dtypes and counts."""

from collections.abc import Sequence

from runner.analysis.errors import CannotMeasure, UserError
from runner.envs import find
from runner.envs.build.recipes import recipes
from runner.machine.gpus import cards
from runner.settings import Resources, Settings
from runner.sources.fuzzed.api import Operator
from runner.sources.fuzzed.fuzzer import Fuzzer
from runner.sources.fuzzed.space import UNARY_FUZZER, Space
from runner.sources.operators import FuzzedOperators

_CURRENT_BUILDS = (
    "To ask the same of two current builds A and B: "
    "runner e2e --ref A --new B --recipe {pr} --num-gpus {gpus}"
)


def recipe_or_operators(settings: Settings, resources: Resources) -> FuzzedOperators:
    """--pr N means its recipe, unless other operators are asked for."""
    asked, recipe = settings.cases, recipes().get(settings.sides.pr or 0)
    if recipe and set(asked.ops) <= {recipe.op} and not (asked.stmt or asked.suite):
        return RecipeOperator(settings, resources)
    return FuzzedOperators(settings, resources)


class RecipeOperator(FuzzedOperators):
    takes = ("dtypes", "shapes", "cases", "max_numel")

    def __init__(self, settings: Settings, resources: Resources) -> None:
        number = settings.sides.pr if settings.cases.recipe is None else settings.cases.recipe
        if number not in recipes():
            known = ", ".join(map(str, recipes()))
            raise UserError(f"there is no recipe {number}; there are {known}")
        self._recipe = recipes()[number]
        self.gpu_advice = _CURRENT_BUILDS.format(pr=number, gpus=resources.num_gpus or 1)
        super().__init__(settings, resources)
        if not self.operators:
            raise UserError(f"{self.library} has no {self._recipe.op}, which the recipe measures")
        self._check_cards()

    def _check_cards(self) -> None:
        """Sooner than have its user prepare environments that cannot use them."""
        recipe, asked = self._recipe, self.resources
        needs_gpu = asked.num_gpus or self.runs_on() == {"cuda"}
        if self.settings.sides.pr and needs_gpu and not asked.scheduler:
            newer = list(filter(recipe.is_older_than, cards()))
            if newer and not find.lookup(f"ref_{recipe.pr}"):
                raise CannotMeasure(
                    f"PR {recipe.pr} builds with CUDA {recipe.newest_cuda} at most, which does not "
                    f"know {newer[0].name}. {self.gpu_advice}"
                )

    @property
    def patterns(self) -> Sequence[str]:
        return [self._recipe.op]

    def runs_on(self) -> set[str]:
        """Those of the recipe, unless others are asked for."""
        return super().runs_on().intersection(self.asked.devices or self._recipe.cases_per_dtype)

    def _candidate_libraries(self) -> list[str]:
        return [self.asked.library or "torch"]

    def _space(self, device: str) -> Space:
        return UNARY_FUZZER

    def _dtypes(self, op: Operator) -> Sequence[str]:
        return self._recipe.dtypes

    def _usual_count(self, fuzzer: Fuzzer) -> int:
        per_dtype = self._recipe.cases_per_dtype
        return len(fuzzer.dtypes) * per_dtype.get(fuzzer.device, min(per_dtype.values()) // 2)
