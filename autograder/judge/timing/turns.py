"""The arithmetic of timed turns: how long to make one, and whether to believe what it reports."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autograder.report.scoring import paired_ratio
from autograder.wire.messages import CallTime

FEWEST_CALLS, MOST_CALLS = 2, 100
LONGEST_HEAD_START = 0.2
# A turn may take this share of its reported time longer than the references' turns would suggest.
SLACK_SHARE = 0.004
# The clocks agree if the judge's would change the median time by no more than this share.
AGREEING_SHARE = 0.002
# No real kernel takes less than this share of the time of a copy, cuBLAS and both references.
FLOOR_SHARE = 2 / 3


@dataclass(frozen=True)
class TurnPlan:
    calls: int
    head_start: float


TRIAL = TurnPlan(FEWEST_CALLS, 0.005)


def calls_in_turn(seconds: float, round_ms: float) -> int:
    return min(max(round(round_ms / 1000 / seconds), FEWEST_CALLS), MOST_CALLS)


def plan_turn(trial: CallTime, round_ms: float, most_calls: int = MOST_CALLS) -> TurnPlan:
    """Enough calls to fill a round, and a head start that lasts if Python turns twice as slow."""
    calls = min(calls_in_turn(trial.gpu_seconds, round_ms), most_calls)
    falls_behind = calls * max(2 * trial.python_seconds - trial.gpu_seconds, 0)
    return TurnPlan(calls, min(0.002 + falls_behind, LONGEST_HEAD_START))


@dataclass(frozen=True)
class Turn:
    calls: int
    reported: CallTime
    # On the judge's own clock, from sending `Go` until it held the turn's samples.
    whole_seconds: float

    @property
    def claimed_seconds(self) -> float:
        return self.calls * self.reported.gpu_seconds

    @property
    def overhead(self) -> float:
        return self.whole_seconds - self.claimed_seconds


def corrected_times(
    mine: Sequence[Turn], trusted: Sequence[Turn], jitter_seconds: float
) -> list[float] | None:
    """The times to use in place of those reported, or None if these are believed.

    Every turn should outlast what it reports by the same overhead. A turn that is shorter than the
    trusted ones is allowed less jitter, so that a submission gains nothing by making its own short.
    """
    usual = statistics.median(turn.overhead for turn in trusted)
    usual_length = statistics.median(turn.claimed_seconds for turn in trusted)
    reported, times = [turn.reported.gpu_seconds for turn in mine], []
    for turn in mine:
        jitter = jitter_seconds * min(turn.claimed_seconds / usual_length, 1)
        least = (turn.whole_seconds - usual - jitter) / (1 + SLACK_SHARE)
        times.append(max(turn.claimed_seconds, least) / turn.calls)
    agrees = statistics.median(times) <= (1 + AGREEING_SHARE) * statistics.median(reported)
    return None if agrees else times


def without_sampling(times: Sequence[float], trusted: Sequence[Turn]) -> list[float]:
    cost = max(turn.reported.sampling_seconds for turn in trusted)
    return [max(seconds - cost, seconds / 2) for seconds in times]


def floor(roofline_seconds: float, trusted: Sequence[Sequence[float]]) -> float:
    return FLOOR_SHARE * min(roofline_seconds, *map(statistics.median, trusted))


def noise(trusted: Mapping[str, Sequence[float]]) -> float:
    """The spread of the ratio between the first two, which no submission has a part in."""
    if len(trusted) < 2:
        return 0
    first, second, *_ = trusted.values()
    return paired_ratio(first, second).spread
