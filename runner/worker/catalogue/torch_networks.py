"""PyTorch's modules and optimizers, from the databases with which it tests them.

A template's keywords are those of the constructor, and its `setup` is the code that builds the
object from them. Its positional arguments are those of the module's `forward`.
"""

from __future__ import annotations

import inspect
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Callable, Iterator, Sequence

import torch

from .operators import DeclaredOperator, SampleWriter, Unfit
from .templates import DTYPES, KEYWORDS, Template
from .torch_samples import Values, dtype_name

# The weights are the same in every release, as random ones would not be.
_MODULE = f"""\
module = {{function}}({KEYWORDS}).to(x.device, torch.{{dtype}}){{mode}}
for each in module.parameters():
    values = (torch.arange(each.numel()) * 37 % 101 - 50) / 50
    each.data.copy_(values.view(each.shape) / (each.numel() / len(each)) ** 0.5)"""
_OPTIMIZER = f"""\
parameters = [x.clone().requires_grad_() for _ in range({{count}})]
for each in parameters:
    each.grad = gradient.{{copy}}()
optimizer = {{function}}(parameters, {KEYWORDS})"""
_CLOSURE = "lambda: 0.0"
_PARAMETERS = 4
_FORMS = ("foreach", "fused")
_FLOATS = ["float32", "float64", "bfloat16", "float16"]


def networks() -> dict[str, Callable[[], DeclaredOperator]]:
    """By name. A release has those of the databases that it has."""
    found: dict[str, Callable[[], DeclaredOperator]] = {}
    with suppress(ImportError):
        from torch.testing._internal.common_modules import module_db

        for info in module_db:
            name = info.module_cls.__name__
            if getattr(torch.nn, name, None) is info.module_cls:
                found.setdefault(f"nn.{name}", partial(_module, info))
    with suppress(ImportError):
        from torch.testing._internal.common_optimizers import optim_db

        for info in optim_db:
            name = f"optim.{info.optim_cls.__name__}"
            found[name] = partial(_optimizer, info, "")
            forms = (form for form in _FORMS if form in info.supported_impls)
            found.update({f"{name}.{form}": partial(_optimizer, info, form) for form in forms})
    return found


def built(template: Template, dtype: str, inputs: dict[str, Any], keywords: dict[str, Any]) -> Any:
    """What a trial calls."""
    variables = {"torch": torch, "keywords": keywords, **inputs}
    variables.setdefault("x", next(iter(inputs.values())))
    exec(template.set_up(dtype, "**keywords"), variables)
    return (lambda *_: eval(template.stmt, variables)) if template.stmt else variables["module"]


def _module(info: Any) -> DeclaredOperator:
    if info.is_lazy:
        raise Unfit("its first call turns it into another module")
    declared = set(map(dtype_name, getattr(info, "dtypes", ())))
    dtypes = [dtype for dtype in DTYPES if dtype in _FLOATS or dtype in declared]
    return DeclaredOperator(partial(_module_samples, info), dtypes, dtypes, dtypes, dtypes)


def _module_samples(info: Any, dtype: str) -> list[Template]:
    torch.manual_seed(0)
    cls, own = info.module_cls, getattr(torch, dtype)
    function, values = f"torch.nn.{cls.__name__}", Values(cls.__name__, own)
    templates, unfit = [], None
    for training in (True, False) if info.train_and_eval_differ else (True,):
        wanted = {"device": "cpu", "dtype": own, "requires_grad": True, "training": training}
        setup = _MODULE.format(function=function, dtype="{dtype}", mode=".eval()" * (not training))
        for sample in info.module_inputs_func(info, **wanted):
            try:
                forward = _positional(cls.forward, sample.forward_input)
                made = _keywords(cls, sample.constructor_input)
                writer = SampleWriter(values.special)
                template = writer.template(function, list(forward), list(forward.values()), made)
            except Unfit as reason:
                unfit = reason
                continue
            labels = {"training": training} if info.train_and_eval_differ else {}
            templates.append(replace(template, setup=setup, labels=labels))
    if unfit and not templates:
        raise unfit
    return list(map(values.bounded, templates))


def _positional(forward: Any, given: Any) -> dict[str, Any]:
    """By name, up to the last that is given."""
    if given is None:
        raise Unfit("its samples have no input")
    bound = inspect.signature(forward).bind(None, *given.args, **given.kwargs)
    last = list(bound.arguments)[-1]
    bound.apply_defaults()
    names = list(bound.arguments)
    return {name: bound.arguments[name] for name in names[1 : names.index(last) + 1]}


def _keywords(cls: Any, given: Any) -> dict[str, Any]:
    """Some classes hand their arguments on to a base class, which names them."""
    named = (_named_parameters(base.__init__) for base in cls.__mro__)
    names = next(filter(None, named), [])
    if len(given.args) > len(names):
        raise Unfit("its constructor does not name its arguments")
    keywords = {**dict(zip(names, given.args)), **given.kwargs}
    return {name: value for name, value in keywords.items() if name not in ("device", "dtype")}


def _named_parameters(method: Any) -> list[str]:
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return [own.name for own in parameters if own.kind is own.POSITIONAL_OR_KEYWORD]


def _optimizer(info: Any, form: str) -> DeclaredOperator:
    return DeclaredOperator(partial(_optimizer_samples, info, form), _FLOATS, (), _FLOATS)


def _optimizer_samples(info: Any, form: str, dtype: str) -> list[Template]:
    own, function = getattr(torch, dtype), f"torch.optim.{info.optim_cls.__name__}"
    step = f"optimizer.step({_CLOSURE * info.step_requires_closure})"
    copy = "to_sparse" if info.only_supports_sparse_grads else "clone"
    setup = _OPTIMIZER.format(function=function, count=_PARAMETERS, copy=copy)
    setup += f"\n{step}  # The first makes its state."
    values, templates = Values(function, own), []
    arrays = [torch.linspace(-1, 1, 35).view(5, 7).to(own)] * 2
    for options in _options(info, form):
        with suppress(Unfit):
            writer = SampleWriter(values.special)
            template = writer.template(function, ["parameter", "gradient"], arrays, options)
            template = replace(template, setup=setup, stmt=f"{step} or parameters")
            templates.append(replace(template, any_strides=False))
    return list(map(values.bounded, templates))


def _options(info: Any, form: str) -> Iterator[dict[str, Any]]:
    """With no form it is the plain loop, which a GPU would not choose by itself."""
    forms: Sequence[str] = (
        [form] if form else [own for own in _FORMS[:1] if own in info.supported_impls]
    )
    for sample in info.optim_inputs_func(device="cpu"):
        if not any(map(torch.is_tensor, _flat(sample.kwargs.values()))):
            yield {**sample.kwargs, **dict.fromkeys(forms, bool(form))}


def _flat(values: Any) -> list[Any]:
    return [item for own in values for item in (own if isinstance(own, (list, tuple)) else [own])]
