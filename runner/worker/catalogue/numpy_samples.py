"""Small calls of NumPy's functions, made up from the names of their parameters.

NumPy has no samples of its own. Those made here need not all be valid: only the ones that run are
kept.
"""

from __future__ import annotations

import inspect
import re
from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from .operators import SampleWriter, Unfit
from .templates import POSITIVE_DEFINITE, SORTED, Array, Template

_FACTORING = r"linalg\.(cholesky|\w*solve|\w*inv|\w*det|eigh|eigvalsh|matrix_power|cond|lstsq)"
ON_MATRICES = re.compile(r"linalg\.(?!vec|diag|trace|cross|matrix_tr)|^(poly|roots|dot|inner)")
# Any sign or order of their vectors, any order within a part or a set, or any contents are right.
_AMBIGUOUS = re.compile(r"linalg\.(svd|eigh?|eigvals|qr)$|^roots|partition|^unique_|^empty|_path")
_ORDERING = re.compile(r"sort|unique|partition|median|quantile|percentile|1d$|isin|digitize")
_DOMAINS = ([-9, 9], [0.1, 9], [-0.9, 0.9], [1.1, 9])
_SHAPES = ([6], [6, 6], [4, 6, 6])

# Of functions that have no signature, or whose signature does not say what they need.
# A parameter that ends in "=" is given by keyword, and one that ends in "?" is optional.
_FAMILIES = {
    "arrays axis?": "concatenate",
    "arrays": "lexsort block linalg.multi_dot",
    "a b": "dot vdot inner copyto broadcast_arrays meshgrid may_share_memory shares_memory",
    "a": "bincount empty_like atleast_1d atleast_2d atleast_3d result_type min_scalar_type array"
    " asarray asanyarray ascontiguousarray asfortranarray gradient common_type ix_"
    " packbits unpackbits",
    "condition a b": "where",
    "a mask b": "putmask",
    "a a_min a_max": "clip",
    "a flat": "reshape",
    "a own_shape": "broadcast_to",
    "subscripts a b": "einsum einsum_path",
    "indices extent": "unravel_index",
    "index_pair extents": "ravel_multi_index",
    "indices arrays": "choose",
    "conditions arrays": "select",
    "size dtype=": "zeros ones empty indices",
    "size fill_value dtype=": "full",
    "N dtype=": "arange eye identity tri",
    "first last num dtype=": "linspace logspace geomspace",
    "M": "bartlett blackman hamming hanning fft.fftfreq fft.rfftfreq tril_indices triu_indices",
}
PARAMETERS = {
    name: parameters.split() for parameters, names in _FAMILIES.items() for name in names.split()
}
_REQUIRED: dict[str, Any] = {
    "a_min": 2, "a_max": 5, "axis": 0, "axis1": 0, "axis2": -1, "source": 0, "destination": -1,
    "kth": 2, "q": 0.3, "repeats": 3, "reps": 2, "shift": 3, "pad_width": 2, "deg": 3, "n": 3,
    "indices_or_sections": 2, "val": 1, "fill_value": 1, "flat": -1, "new_shape": 100,
    "subscripts": "...i,...i->...", "extent": (6, 6), "extents": (6, 6), "size": (4, 6), "N": 6,
    "M": 6, "num": 6, "first": 1, "last": 5, "dtype": {"dtype": "case"},
}  # fmt: skip
_OPTIONAL: dict[str, Sequence[Any]] = {
    "axis": (0, -1), "keepdims": (True,), "kind": ("stable",), "side": ("right",), "k": (1,),
    "mode": ("same", "wrap", "edge"), "return_counts": (True,), "return_inverse": (True,),
    "ddof": (1,), "decimals": (2,), "bins": (50,), "ord": (1,), "full_matrices": (False,),
    "method": ("nearest",), "order": ("F",), "norm": ("ortho",),
}  # fmt: skip


def of_ufunc(name: str, ufunc: Any, method: str, dtype: str) -> list[Template]:
    loop = next(loop for loop in ufunc.types if np.dtype(loop[0]).name == dtype)
    is_mixed = ufunc.nin > 1 and np.dtype(loop[0]).kind != np.dtype(loop[1]).kind
    other = np.dtype(loop[1]).name if is_mixed else None  # As the exponents of `ldexp` are.
    floats = _domain(ufunc, loop[: ufunc.nin])

    def operands(*shapes: list[int]) -> list[Any]:
        dtypes = zip(shapes[: ufunc.nin], [None, other])
        return [Array("", shape, own, floats, [1, 10]) for shape, own in dtypes]

    calls: list[tuple[list[Any], dict[str, Any]]]
    if method == "at":
        x, *y = operands([6], [6])
        calls = [([x, _indices([6]), *rest], {}) for rest in (y, [3] * len(y))]
    elif method:
        calls = [(operands([6]), {}), *((operands([4, 6]), {"axis": axis}) for axis in (0, 1))]
    elif ufunc.signature:
        calls = [(operands(one, two), {}) for one in _SHAPES for two in _SHAPES]
    else:
        value = 0.5 if floats[1] < 1 else 3
        calls = [(operands([6], [6]), {})]
        calls += [([{"scalar": [own or "case", value]} for own in [None, other][: ufunc.nin]], {})]
        if ufunc.nin == 2:
            calls += [([*operands([6]), 3], {}), (operands([4, 6], [6]), {})]
    names = ["a", "indices", "y"] if method == "at" else ["a", "y"]
    return [_template(name, names, *call) for call in calls]


def _domain(ufunc: Any, types: str) -> list[float]:
    """The widest that gives finite results."""
    for low, high in _DOMAINS if not ufunc.signature else ():
        if np.isfinite(ufunc(*(np.linspace(low, high, 8).astype(code) for code in types))).all():
            return [low, high]
    return [-9, 9]


def of_function(name: str, function: Any, dtype: str) -> list[Template]:
    parameters = PARAMETERS.get(name) or _parameters(function)
    positional = [parameter for parameter in parameters if parameter[-1] not in "=?"]
    keywords = [parameter[:-1] for parameter in parameters if parameter[-1] == "="]
    given = {keyword: _REQUIRED[keyword] for keyword in keywords}
    optional = [parameter[:-1] for parameter in parameters if parameter[-1] == "?"]
    options = [{}, *({key: value} for key in optional for value in _OPTIONAL.get(key, ()))]
    samples = []
    for shape in [[6, 3]] if name.endswith("cross") else _SHAPES:
        args = [_argument(name, parameter, shape) for parameter in positional]
        for option in options if len(shape) < 3 else options[:1]:
            if "axis" not in option or len(shape) > 1:
                samples.append(_template(name, positional, args, {**given, **option}))
    return samples


def _parameters(function: Any) -> list[str]:
    try:
        given = inspect.signature(function).parameters.values()
    except ValueError:
        raise Unfit("it has no signature to make a call from") from None
    return [
        parameter.name if parameter.default is parameter.empty else f"{parameter.name}?"
        for parameter in given
        if parameter.kind is not parameter.VAR_KEYWORD
    ]


def _argument(name: str, parameter: str, shape: list[int]) -> Any:
    integers = None if _ORDERING.search(name) else [1, 10]
    array = Array("", shape, None, [-9, 9], integers)
    mask = Array("", shape, "bool")
    if ON_MATRICES.search(name):
        is_factored = len(shape) > 1 and re.match(_FACTORING, name) and parameter != "b"
        array = replace(array, values=POSITIVE_DEFINITE if is_factored else "random")
    if parameter in ("bins", "xp") or (name, parameter) == ("searchsorted", "a"):
        return replace(array, shape=[6], values=SORTED)
    made = {
        **dict.fromkeys(("indices", "ind", "obj"), _indices(shape if "along" in name else [6])),
        **dict.fromkeys(("condition", "mask"), mask),
        "arrays": [array, array],
        "tup": [array, array],
        "conditions": [mask, mask],
        "index_pair": (_indices([6]), _indices([6])),
        "own_shape": (2, *shape),
        "p": replace(array, shape=[6]),
    }
    if name == "choose" and parameter == "indices":
        return Array("", shape, "int64", integers=[0, 2])
    return made.get(parameter, _REQUIRED.get(parameter, array))


def _indices(shape: list[int]) -> Array:
    return Array("", shape, "int64", integers=[0, 4])


def _template(name: str, names: Sequence[str], args: Any, kwargs: dict[str, Any]) -> Template:
    writer = SampleWriter(lambda value, _: value if isinstance(value, (Array, dict)) else None)
    template = writer.template(f"numpy.{name}", names, args, kwargs)
    return replace(template, unspecified="values" if _AMBIGUOUS.search(name) else None)
