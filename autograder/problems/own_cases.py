"""Turn a student's own inputs into a case, or say why they are outside the contract."""

from dataclasses import replace

import torch

from autograder import OwnCase
from autograder.problems.case import OWN_GROUP, Case, Inputs
from autograder.problems.draw import Draw, Shape
from autograder.problems.layouts import moved
from autograder.problems.problem import Problem


def as_case(own: OwnCase, number: int, problem: Problem) -> Case:
    """Raises ValueError with the reason."""
    if unknown := own.arguments.keys() - {*problem.arguments, *problem.options}:
        raise ValueError(f"{problem.function} has no parameter {min(unknown)}")
    tensors: dict[str, torch.Tensor] = {}
    sizes: dict[str, int] = {}
    for name, dims in problem.arguments.items():
        tensor = own.arguments.get(name)
        if not isinstance(tensor, torch.Tensor) or tensor.dim() != len(dims):
            raise ValueError(f"{name}= must be a {len(dims)}-D tensor")
        for dim, size in zip(dims, tensor.shape, strict=True):
            if sizes.setdefault(dim, size) != size:
                raise ValueError(f"{name} has {dim} = {size}, but another tensor has {sizes[dim]}")
        tensors[name] = tensor.detach()
    shape = tuple(sizes[dim] for dim in problem.dims)
    dtype, *others = {tensor.dtype for tensor in tensors.values()}
    if others or dtype not in problem.dtypes:
        raise ValueError(f"its tensors must share one dtype: {problem.dtypes_in_words}")
    if reason := problem.refuse_shape(shape):
        raise ValueError(reason)
    options = {name: own.arguments[name] for name in problem.options if name in own.arguments}
    for name, value in options.items():
        if not isinstance(value, int | float):
            raise ValueError(f"{name}= must be a number")

    def build(draw: Draw, shape: Shape) -> Inputs:
        arguments = {name: moved(tensor, draw.device) for name, tensor in tensors.items()}
        return replace(problem.plain(draw, shape), arguments=arguments, options=options)

    for expected in problem.expected(build(Draw(0, dtype, "cpu"), shape)):
        if not expected.value.to(dtype).isfinite().all():
            raise ValueError(f"the right {expected.name} is not finite, so nothing can match it")
    return Case(OWN_GROUP, f"{number}. {own.name}", dtype, shape, build)
