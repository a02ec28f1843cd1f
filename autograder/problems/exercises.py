"""The exercises that end the lessons in starter/. The grader checks them, for no points."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from autograder.problems.case import BF16, FP16, FP32, Case, Inputs, strided
from autograder.problems.draw import Draw, Shape, Sizes
from autograder.problems.layouts import sliced, transposed
from autograder.problems.problem import Problem
from autograder.problems.simple import simple_problem

RAGGED = "No block size divides this one, so the last block hangs over the end."


def squared_difference(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return (x - y) ** 2


def logsumexp(x: torch.Tensor) -> torch.Tensor:
    return x.logsumexp(1)


def transpose(x: torch.Tensor) -> torch.Tensor:
    return x.T.contiguous()


def leaky_relu(x: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.leaky_relu(x, 0.125)


def glu(x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
    return x * gate.sigmoid()


def grouped_order(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([band.T.flatten() for band in x.split(4)]).view(x.shape)


def _on_vectors(pytorch: Callable[..., torch.Tensor], *names: str, **fields: Any) -> Problem:
    def cases(sizes: Sizes) -> Iterator[Case]:
        plain, ragged = problem.plain, (sizes.odd(5001, 5999),)
        yield Case("basic", "power of two", FP32, (4096,), plain)
        yield Case("basic", "power of two", FP16, (8192,), plain)
        yield Case("shapes", "ragged", FP32, ragged, plain, RAGGED)
        yield Case("shapes", "ragged", BF16, ragged, plain, RAGGED)
        yield Case("shapes", "single element", FP32, (1,), plain)

    arguments = dict.fromkeys(names, "N")
    problem = simple_problem(pytorch, arguments=arguments, output="N", cases=cases, **fields)
    return problem


def _rising(draw: Draw, shape: Shape) -> Inputs:
    x = draw.normal(*shape) + torch.linspace(-4, 4, shape[1], device=draw.device)
    return Inputs(draw.cast(x=x - 20))


def _large(draw: Draw, shape: Shape) -> Inputs:
    return _rising(draw, shape).mapped(lambda x: x + 150)


def _rows(sizes: Sizes) -> Iterator[Case]:
    wide = (3, sizes.odd(9001, 9999))
    yield Case("basic", "one block", FP32, (4, 1024), _rising)
    yield Case("shapes", "ragged", FP32, (5, sizes.odd(601, 849)), _rising, RAGGED)
    hint = "The maximum rises from block to block. What becomes of the sum so far?"
    yield Case("shapes", "many blocks", FP32, wide, _rising, hint)
    yield Case("shapes", "many blocks", FP16, wide, _rising, hint)
    yield Case("values", "very large", FP32, wide, _large, "exp overflows fp32 above 88.")


def _tiles(sizes: Sizes) -> Iterator[Case]:
    plain, ragged = EXERCISES["exercise_transpose"].plain, (sizes.odd(71, 89), sizes.odd(131, 159))
    yield Case("basic", "square", FP32, (128, 128), plain)
    yield Case("shapes", "oblong", FP16, (64, 128), plain, "How long is a row of the result?")
    yield Case("shapes", "ragged", FP32, ragged, plain, RAGGED)
    yield strided("transposed", FP32, ragged, plain, x=transposed)
    yield strided("sliced", BF16, ragged, plain, x=sliced)


def _bands(sizes: Sizes) -> Iterator[Case]:
    plain, hint = EXERCISES["exercise_grouped_order"].plain, "The last band has fewer than 4 rows."
    yield Case("basic", "one band", FP32, (4, 3), plain)
    yield Case("basic", "whole bands", FP32, (12, 5), plain)
    yield Case("shapes", "short last band", FP32, (11, 7), plain, hint)
    yield Case("shapes", "one short band", FP32, (2, 6), plain, hint)


_PROBLEMS = [
    _on_vectors(squared_difference, "x", "y"),
    simple_problem(logsumexp, arguments={"x": "MN"}, output="M", cases=_rows),
    simple_problem(transpose, arguments={"x": "MN"}, output="NM", cases=_tiles),
    _on_vectors(leaky_relu, "x"),
    _on_vectors(glu, "x", "gate", differentiable=True),
    simple_problem(grouped_order, arguments={"x": "MN"}, output="MN", cases=_bands),
]
EXERCISES = {f"exercise_{problem.name}": problem for problem in _PROBLEMS}
