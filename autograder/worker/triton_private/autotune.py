"""Limit what `triton.autotune` tries: two configurations in a case, all on a timed shape."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from unittest import mock

import triton.testing
from triton.runtime.autotuner import Autotuner

from autograder.report.verdict import Reason
from autograder.wire.messages import Call
from autograder.worker import poison
from autograder.worker.recorder import recorder
from autograder.worker.trial_order import in_order_of_trial
from autograder.worker.triton_private import inspection, patch
from autograder.worker.triton_private.compiler import causes
from autograder.worker.triton_private.interpreter import StaticAssertError
from autograder.worker.triton_private.launches import LaunchError, state
from autograder.worker.watch import watch

QUICK_TRIALS = 2
# On a timed shape: the milliseconds for which each configuration is timed, and how many go on.
# Triton's own 125 ms for each would hold the GPU for half a minute over 72 of them.
HEATS = ((3, 4), (25, 1))
# Triton chooses the least of these results, and the first among equals.
RAN, UNTRIED = [1.0] * 3, [math.inf] * 3


@dataclass
class Tuning:
    deadline: float | None = None
    prefers_second: bool = False
    cut_short: bool = False

    def must_stop(self) -> bool:
        """Ask this only once some configuration has run."""
        self.cut_short = self.deadline is not None and time.monotonic() > self.deadline
        return self.cut_short


_tuning = Tuning()
# These chose without timing, so neither a timed shape nor another case may inherit their choices.
_untimed_tuners: list[Any] = []


@contextlib.contextmanager
def limited_by(call: Call) -> Iterator[Tuning]:
    global _tuning
    while call.tunes_afresh and _untimed_tuners:
        _untimed_tuners.pop().cache.clear()
    deadline = None if call.tuning_seconds is None else time.monotonic() + call.tuning_seconds
    _tuning = Tuning(deadline, call.prefers_second)
    try:
        with inspection.into(call.inspects_into):
            yield _tuning
    finally:
        _tuning = Tuning()


def install(can_time: bool) -> None:
    def is_timed() -> bool:
        return can_time and _tuning.deadline is not None

    def run_tuned(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        state.is_tuned, tuner.measured = len(tuner.configs) > 1, {}
        try:
            launched = run(tuner, *args, **kwargs)
        except (TypeError, ValueError):
            _refuse_doubled(tuner, kwargs)
            raise
        finally:
            state.is_tuned = False
        if tuner.measured:  # Triton was told only which one won, and a student may print these.
            tuner.configs_timings.update(tuner.measured)
        return launched

    def begin_search(tuner: Any, kwargs: Any) -> list[Any]:
        configs = list(prune_configs(tuner, kwargs))
        inspection.note_pruned(tuner, configs)
        tuner.cache_results = False
        if not is_timed():
            _untimed_tuners.append(tuner)
            configs = in_order_of_trial(configs, _tuning.prefers_second)
        tuner.candidates, tuner.chosen = configs, None
        return configs

    def trial(tuner: Any, *args: Any, config: Any, **kwargs: Any) -> Any:
        """Triton calls this for each configuration. The first call makes the whole search."""

        def measure(candidate: Any, benchmark: Callable[..., Any]) -> Any:
            tuner.do_bench, state.is_trial = benchmark, True
            try:
                with inspection.trying(tuner, candidate):
                    tuner.measured[candidate] = bench(tuner, *args, config=candidate, **kwargs)
                return tuner.measured[candidate]
            finally:
                del tuner.do_bench  # A cached property, which Triton works out again.
                state.is_trial = False

        def search(skips_hopeless: bool) -> Any:
            with mock.patch.object(state, "skips_hopeless", skips_hopeless):
                if is_timed():
                    with watch.paused():  # Its overhead could hide the fastest one.
                        return fastest(tuner.candidates, measure, _tuning)
                run_once = functools.partial(_run_once, [*args, *kwargs.values()])
                return _first_that_runs(tuner.candidates, lambda c: measure(c, run_once))

        if tuner.chosen is None:
            is_for_timing = is_timed() or (state.precompiles and _tuning.deadline is not None)
            tuner.chosen = search(skips_hopeless=is_for_timing)
            if is_timed() and tuner.measured.get(tuner.chosen) == UNTRIED:
                tuner.chosen = search(skips_hopeless=False)
        return RAN if config == tuner.chosen else UNTRIED

    run = patch.replace(Autotuner, "run", run_tuned)
    prune_configs = patch.replace(Autotuner, "prune_configs", begin_search)
    bench = patch.replace(Autotuner, "_bench", trial)
    # These two are set on a tuner during a call.
    patch.require(Autotuner, "do_bench")
    patch.require(Autotuner(lambda: None, [], [], [], None, None), "cache_results")


def _refuse_doubled(tuner: Any, kwargs: dict[str, Any]) -> None:
    if doubled := [name for name in kwargs if all(name in c.all_kwargs() for c in tuner.configs)]:
        raise LaunchError(
            f"`{tuner.base_fn.__name__}` gets `{doubled[0]}` twice: from this launch, and from "
            "its `triton.Config`.",
            Reason.DOUBLED_ARGUMENT,
        )


def fastest(configs: list[Any], measure: Callable[..., Any], tuning: Tuning) -> Any:
    """`measure` takes a configuration and a function like `do_bench`, and returns quantiles."""
    for milliseconds, places in HEATS:
        benchmark = functools.partial(
            triton.testing.do_bench, warmup=milliseconds / 3, rep=milliseconds
        )
        timed: list[tuple[list[float], Any]] = []
        for config in configs:
            if timed and tuning.must_stop():
                break
            # Triton gives no time to a configuration that does not fit the GPU.
            if (quantiles := measure(config, benchmark)) != UNTRIED:
                timed.append((quantiles, config))
        timed.sort(key=lambda pair: pair[0])
        configs = [config for _, config in timed[:places]] or configs[:1]
        if len(configs) == 1:
            break
    return configs[0]


def _first_that_runs(configs: list[Any], try_once: Callable[[Any], Any]) -> Any:
    """No time is taken, so the choice is the same on any machine."""
    ran: list[Any] = []
    for config in configs:
        has_enough = _tuning.deadline is None and len(ran) == QUICK_TRIALS
        if has_enough or (ran and _tuning.must_stop()):
            break
        if try_once(config) != UNTRIED:
            ran.append(config)
    return (ran or configs)[0]


def _run_once(arguments: list[Any], kernel_call: Callable[[], Any], **_: Any) -> list[float]:
    try:
        if not recorder.experiment.no_trials:
            # A later call has no trials, so it must not rely on what a trial wrote.
            with poison.restored(arguments):
                kernel_call()
    except Exception as error:
        # An inspection has recorded the error, and goes on to the other configurations.
        if isinstance(causes(error)[-1], StaticAssertError) or inspection.is_on():
            return UNTRIED
        raise
    return RAN
