"""What is worked out for each row. Every threshold of the aggregator stands here."""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from runner.analysis.external.workbook.columns import BLANK, FILE, HARDWARE, MODEL

ACCURATE = 0.1
VERY_ACCURATE = 0.01
AS_FAST = 0.98
SCRIPT = ("torch_script", "script")
BUCKET_EDGES = (-20, -10, -5, -2, 0, 2, 5, 10, 20, 100, 200, 300, 400)
BUCKETS = (
    f"<{BUCKET_EDGES[0]}%",
    *(f"[{low}%,{high}%[" for low, high in pairwise(BUCKET_EDGES)),
    f">={BUCKET_EDGES[-1]}%",
)
# These do their work in the first call.
_LAZY = ("inductor", "eager", "export", "export-nostrict", "compile", "dort", "cort")
_MEMORY = {
    "memory_delta_gpu_export": ("mema_gpu_5_after_export", "mema_gpu_4_reset"),
    "memory_delta_gpu_eager_warmup": ("mema_gpu_2_after_warmup", "mema_gpu_0_before_loading"),
    "memory_delta_gpu_warmup": ("mema_gpu_8_after_export_warmup", "mema_gpu_6_before_session"),
}
MEASURES = (
    *"""speedup speedup_increase TIME_ITER time_latency time_latency_eager time_export_success
    time_warmup_first_iteration discrepancies_abs discrepancies_avg discrepancies_dynamic_abs
    onnx_weight_size_torch onnx_weight_size_proto memory_begin memory_peak memory_end
    harness_passed harness_accurate""".split(),  # noqa: SIM905
    *(name for pair in _MEMORY.values() for name in pair),
)
_STAGES = ("timeout", "load", "warmup_eager", "export", "feeds", "ort", "warmup", "std")
_CAUSES = {
    "ERR_out_of_memory": r"(?i)out of memory|failed to allocate memory|\bOOM\b",
    "ERR_gated": r"(?i)gated repo",
    "ERR_install": r"(?i)No module named|pip install|Unable to (find|import) '",
    "ERR_memcpy": r"Memcpy",
}
# A reference run must share these with a row. Of the other keys, it shares as many as can be.
_COMPARABLE = ("dtype", "device", "model_attn_impl", "flag_training", *HARDWARE)

speedup, error = pl.col("speedup"), pl.col("discrepancies_abs")
latency, eager = pl.col("time_latency"), pl.col("time_latency_eager")
GAIN = pl.coalesce(eager / latency, speedup)


def with_derived(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    rows = rows.with_columns(
        time_export_unbiased=_export_time(), **_memory(rows.columns), **_errors(rows.columns)
    )
    exporters = set(rows["exporter"])
    exporting = ["export" if "export" in exporters else "compile"] if len(exporters) > 1 else []
    unexported = pl.col("time_export_unbiased").is_null()
    rows = rows.with_columns(
        speedup_script=speedup / _reference(rows, keys, SCRIPT, speedup),
        speedup_inductor=speedup / _reference(rows, keys, ["inductor"], speedup),
        status_torch_export_failed=_reference(rows, keys, exporting, unexported),
    )
    return rows.with_columns(
        bucket=_bucket(pl.coalesce("speedup_increase", speedup - 1)),
        bucket_script=_bucket(pl.col("speedup_script") - 1),
        **{f"status_{name}": check for name, check in _checks().items()},
    )


def _checks() -> dict[str, pl.Expr]:
    """Null where the rows cannot tell, which keeps a figure blank."""
    exported, dynamic_error = pl.col("time_export_unbiased"), pl.col("discrepancies_dynamic_abs")
    passed, accurate = pl.col("harness_passed") == 1, pl.col("harness_accurate") == 1
    running = speedup.is_not_null() | accurate.fill_null(False)
    checks_shapes = (pl.col("dynamic") == "1") & dynamic_error.is_not_null().any().over(FILE)
    passes = (error <= ACCURATE) & (speedup >= AS_FAST)
    passes &= ~checks_shapes | (dynamic_error <= ACCURATE)
    judged = error.is_not_null().any() | ~running.any()
    as_fast = (error.is_not_null() | passed) & (GAIN >= AS_FAST)

    def known(check: pl.Expr, data: pl.Expr) -> pl.Expr:
        return pl.when(data.is_not_null().any()).then(check.fill_null(False))

    measured_accurate = pl.when(passed.is_null()).then(known(error <= ACCURATE, error))
    return {
        "eager_ran": known(eager.is_not_null(), eager),
        "exported": known(exported.is_not_null(), exported),
        "running": running,
        "accurate": pl.coalesce(accurate, measured_accurate),
        "accurate_dynamic": dynamic_error <= ACCURATE,
        "passed": pl.coalesce(passed, pl.when(judged).then(passes.fill_null(False))),
        "as_fast_as_eager": known(as_fast, speedup),
        "as_fast_as_script": pl.col("speedup_script") >= AS_FAST,
        "as_fast_as_inductor": pl.col("speedup_inductor") >= AS_FAST,
        **{f"error_1e-{power}": error <= 10.0**-power for power in range(1, 5)},
    }


def _export_time() -> pl.Expr:
    """Where a file times the first call, an export counts only if that call worked."""
    export, first = pl.col("time_export_success"), pl.col("time_warmup_first_iteration")
    with_first = export + first * pl.col("exporter").is_in(_LAZY)
    return pl.when(first.is_not_null().any().over(FILE)).then(with_first).otherwise(export)


def _memory(names: Sequence[str]) -> dict[str, pl.Expr]:
    gpus = [
        pl.col(name) - pl.col(begin)
        for name in names
        if re.fullmatch(r"memory_gpu\d+_peak", name)
        and (begin := name.replace("peak", "begin")) in names
    ] or [pl.lit(None, pl.Float64)]
    watched = pl.any_horizontal(gpu.is_not_null() for gpu in gpus)
    cpu = pl.max_horizontal("memory_peak", "memory_end") - pl.col("memory_begin")
    return {
        **{name: pl.col(after) - pl.col(before) for name, (after, before) in _MEMORY.items()},
        "memory_delta_gpu_smi": pl.when(watched).then(pl.sum_horizontal(gpus) * 2**20),
        "memory_delta_cpu": cpu * 2**20,
    }


def _errors(names: Sequence[str]) -> dict[str, pl.Expr]:
    texts = [
        pl.col(name).str.replace_all(r"(?m)^.*Warning\b.*\n?", "").str.strip_chars()
        for name in (f"ERR_{stage}" for stage in _STAGES)
        if name in names
    ]
    telling = [pl.when(text.str.len_chars() > 20).then(text) for text in texts]
    rest = [pl.col(name) for name in ("ERR_harness", "ERR_crash") if name in names]
    short = [pl.when(text != "").then(text) for text in texts]
    best = pl.coalesce(*telling, *short, *rest, pl.lit(None, pl.String))
    first = pl.when(error.is_null()).then(best)
    causes = {name: pl.when(first.str.contains(text)).then(1) for name, text in _CAUSES.items()}
    return {"ERR_FIRST": first, **causes}


def _reference(
    rows: pl.DataFrame, keys: Sequence[str], exporters: Sequence[str], value: pl.Expr
) -> pl.Series:
    """For each row, `value` in the same model's plain run with one of these exporters."""
    plain = (pl.col("rtopt") == "1") & pl.col("opt_patterns").is_in([BLANK, "none"])
    shared = [*MODEL, *(key for key in keys if key in _COMPARABLE)]
    others = [key for key in keys if key not in shared]
    references = rows.filter(pl.col("exporter").is_in(list(exporters)), plain)
    agreements = (pl.col(key) == pl.col(f"{key}_right") for key in others)
    return (
        rows.select(*shared, *others)
        .with_row_index()
        .join(references.select(*shared, *others, found=value), on=shared, how="left")
        .with_columns(likeness=pl.sum_horizontal(pl.lit(0), *agreements))
        .sort("index", "likeness", "found")
        .unique("index", keep="last", maintain_order=True)["found"]
    )


def _bucket(increase: pl.Expr) -> pl.Expr:
    percent = (increase * 100).round(9)
    index = pl.sum_horizontal((percent >= edge).cast(pl.Int64) for edge in BUCKET_EDGES)
    named = index.replace_strict(dict(enumerate(BUCKETS)), return_dtype=pl.String)
    return pl.when(increase.is_not_null()).then(named)
