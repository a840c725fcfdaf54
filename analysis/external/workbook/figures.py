"""The figures of a summary, one line each. Their labels are those that people's scripts match."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from runner.analysis.external.workbook.columns import ALL, CONFIGURATION
from runner.analysis.external.workbook.derived import BUCKETS, eager, error, latency, speedup
from runner.analysis.external.workbook.model_rows import ModelRows


@dataclass(frozen=True, eq=False)
class Figure:
    """`simple` figures are in the simple export too."""

    label: str
    unit: str
    expression: pl.Expr
    help: str
    simple: bool = True

    @cached_property
    def order(self) -> int:
        return FIGURES.index(self)


def total(value: str | pl.Expr) -> pl.Expr:
    """Blank, not 0, where there is no data."""
    column = pl.col(value) if isinstance(value, str) else value
    return pl.when(column.is_not_null().any()).then(column.cast(pl.Float64).sum())


def count(check: str) -> pl.Expr:
    return total(f"status_{check}")


def mean(name: str) -> pl.Expr:
    return pl.col(name).mean()


_WITH_BOTH = pl.when(latency.is_not_null(), eager.is_not_null())
_EAGER, _EXPORTED = total(_WITH_BOTH.then(eager)), total(_WITH_BOTH.then(latency))
_GEOMETRIC_MEAN = speedup.clip(1e-10).log().mean().exp()
_AS_FAST = "Models with at least 0.98 times the speed of"

# fmt: off
FIGURES = (
    Figure("date", "date", pl.coalesce("date_start", "DATE").max(), "The latest run."),
    Figure("benchmark duration", "s", total("TIME_ITER"), "The time that all runs took."),
    Figure("number of models", "N", pl.len(), "Models that were tried, failures included."),
    Figure("number of models eager mode", "N", count("eager_ran"), "Models that ran eagerly."),
    Figure("number of failures for torch.export.export", "N", count("torch_export_failed"), "Models that the exporter `export`, or else `compile`, failed on."),
    Figure("export number", "N", count("exported"), "Models that were exported."),
    Figure("number of running models", "N", count("running"), "Models that ran after export, rightly or not."),
    Figure("accuracy number", "N", count("accurate"), "Models with a discrepancy of at most 0.1."),
    Figure("accuracy number for different dynamic shapes", "N", count("accurate_dynamic"), "The same, on inputs of other shapes."),
    Figure("pass number", "N", count("passed"), "Accurate models with a speed-up of at least 0.98."),
    Figure("total export time", "s", total("time_export_unbiased"), "Over the exported models."),
    Figure("total latency time exported model", "s", total("time_latency"), "Over the running models."),
    Figure("total latency time eager / exported model", "s", _EAGER, "Eager latency, over the running models."),
    Figure("number of models equal or faster than torch.script", "N", count("as_fast_as_script"), f"{_AS_FAST} TorchScript."),
    Figure("number of models equal or faster than eager", "N", count("as_fast_as_eager"), f"{_AS_FAST} eager mode."),
    Figure("number of models equal or faster than inductor", "N", count("as_fast_as_inductor"), f"{_AS_FAST} Inductor."),
    Figure("average export time", "s", mean("time_export_unbiased"), "Over the exported models."),
    Figure("average speedup (geo)", "x", _GEOMETRIC_MEAN, "Geometric mean over the running models, accurate or not."),
    Figure("discrepancies < 0.1", "N", total(error <= 0.1), "Models with a discrepancy of at most 0.1."),
    Figure("dynamic discrepancies < 0.1", "N", count("accurate_dynamic"), "The same, on inputs of other shapes."),
    Figure("discrepancies < 0.01", "N", total(error <= 0.01), "Models with a discrepancy of at most 0.01."),
    Figure("pass rate", "%", count("passed") / pl.len(), "pass number / number of models."),
    Figure("speedup weighted by latency", "x", _EAGER / _EXPORTED, "Total eager latency / total exported latency."),
    Figure("average GPU delta peak (export) (torch)", "bytes", mean("memory_delta_gpu_export"), "GPU memory that exporting took, by PyTorch."),
    Figure("average GPU delta peak (export) (nvidia-smi)", "bytes", mean("memory_delta_gpu_smi"), "The same, by the driver, over all GPUs."),
    Figure("average delta GPU peak (export)", "bytes", mean("memory_delta_gpu_export"), "The same as (torch), under its other label."),
    Figure("average GPU delta peak (eager warmup)", "bytes", mean("memory_delta_gpu_eager_warmup"), "GPU memory that the eager model took.", simple=False),
    Figure("average GPU delta peak (warmup)", "bytes", mean("memory_delta_gpu_warmup"), "GPU memory that the exported model took.", simple=False),
    Figure("average CPU delta peak (export)", "bytes", mean("memory_delta_cpu"), "Host memory that exporting took.", simple=False),
    Figure("average latency eager", "s", mean("time_latency_eager"), "Over the models that ran eagerly.", simple=False),
    Figure("average latency ort", "s", mean("time_latency"), "Over the running models.", simple=False),
    Figure("average absolute discrepancies", "f", error.mean(), "The mean of each model's largest error.", simple=False),
    Figure("average average discrepancies", "f", mean("discrepancies_avg"), "The mean of each model's mean error.", simple=False),
    Figure("average weight size", "bytes", mean("onnx_weight_size_torch"), "Parameters, in PyTorch.", simple=False),
    Figure("maximum weight size", "bytes", pl.col("onnx_weight_size_torch").max(), "Parameters, in PyTorch.", simple=False),
    Figure("average weight size in ModelProto", "bytes", mean("onnx_weight_size_proto"), "Parameters, in ONNX.", simple=False),
    Figure("maximum weight size in ModelProto", "bytes", pl.col("onnx_weight_size_proto").max(), "Parameters, in ONNX.", simple=False),
    *(Figure(f"speedup in {bucket}", "N", total(pl.col("bucket") == bucket), "Models by their gain over eager mode.") for bucket in BUCKETS),
    *(Figure(f"speedup/script in {bucket}", "N", total(pl.col("bucket_script") == bucket), "Models by their gain over TorchScript.") for bucket in BUCKETS),
)
# fmt: on


def summarise(merged: ModelRows) -> pl.DataFrame:
    """A row per suite and configuration, and a column per figure. `All` pools the suites' rows."""
    columns = [figure.expression.alias(figure.label) for figure in FIGURES]
    shown = ("exporter", "opt_patterns", "dynamic", "dtype")
    described = [
        pl.col(key).unique().sort().str.join("+") for key in shown if key not in merged.keys
    ]
    groups = ["suite", CONFIGURATION, *merged.keys]
    parts = (
        rows.group_by(groups).agg(*described, *columns).sort(groups)
        for rows in (merged.rows, merged.rows.with_columns(suite=pl.lit(ALL)))
    )
    return pl.concat(parts)


def with_data(summary: pl.DataFrame, only_simple: bool = False) -> list[Figure]:
    """The figures that are not blank throughout."""
    filled = {column.name for column in summary if column.count()}
    wanted = (figure for figure in FIGURES if figure.simple or not only_simple)
    return [figure for figure in wanted if figure.label in filled]
