"""One attempt at timing one shape: the submission, the references and PyTorch take turns.

A GPU's clock drifts as it warms. Short turns in a changing order give every side the same drift.
"""

import math
import random
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from autograder.judge.timing import turns
from autograder.judge.timing.contenders import OWN_CUDA, PYTORCH, STUDENT, Contenders, NotCaptured
from autograder.judge.timing.samples import Samples
from autograder.judge.timing.turns import TRIAL, Turn, TurnPlan
from autograder.problems.case import SubmissionFailed
from autograder.report.verdict import Finding, Remark, Verdict
from autograder.wire.evidence import Evidence
from autograder.wire.messages import Failed

# A busy host can delay a few replies. While the clocks disagree, up to this many times the usual
# rounds are taken, so that such delays average out. To stop early they must agree within this share
# of the usual jitter, since a few lucky replies could otherwise hide a false report.
MOST_BLOCKS, JITTER_TO_STOP = 3, 0.5
# A correction under this share, or the usual jitter, may be the host's doing. It is not flagged.
FLAGGED_SHARE = 0.03
# Tensor cores take a GPU to its limits of power and heat, and its clock then stays low for a while.
# That barely slows the references, but can slow a weak kernel that comes next by 14%. So the GPU
# rests before each turn, and only the submission's faster half of the rounds count.
REST_SECONDS = 0.04
# A turn that follows a sleep can start 0.5 ms late, and the judge's clock sees that. So every turn
# follows the same one: a rest, or else this, which the submission's worker has always slept.
ASLEEP_SECONDS = 0.007
NOT_CAPTURED = (
    "It could not be captured as a CUDA graph, so its Python is timed too. The usual cause is a "
    "result that depends on a value read back from the GPU, as with .item() or nonzero()."
)
WAITS_LEFT_OUT = (
    "It waits for the GPU, as synchronize() and .item() do. That was left out of its time, but in "
    "a real program each wait leaves the GPU idle."
)
NOT_HEARD = "CUPTI cannot be used here, so a library called outside PyTorch would not be noticed."


@dataclass(frozen=True)
class Round:
    turns: dict[str, Turn]
    samples: dict[str, Samples]


@dataclass
class TimedComparison:
    contenders: Contenders
    roofline_seconds: float
    chance: random.Random
    notes: list[str] = field(default_factory=list)
    compiled: Evidence | None = None
    # The submission waits for the GPU, and its captured calls get its first call's answers.
    has_stale_answers: bool = False
    # The first is a short trial, whose times only plan the others.
    _rounds: list[Round] = field(default_factory=list)

    def run(self) -> tuple[Finding, dict[str, list[float]]]:
        """Returns the seconds for one call in each round, by contender."""
        contenders, job = self.contenders, self.contenders.job
        self._take_the_trial(job.contenders)
        plans = self._plan()
        times = self._sweep(plans) if job.is_sweep else self._checked_times(plans)
        remarks = tuple(dict.fromkeys(contenders.flags))
        return Finding(Verdict.PASSED, " ".join(self.notes), remarks=remarks), times

    def rehearse_references(self) -> None:
        """The start of `run`, without the submission."""
        names = self._take_the_trial(n for n in self.contenders.job.contenders if n != STUDENT)
        self._check_the_trial(names[:1])

    @property
    def _lacks_a_graph(self) -> bool:
        contenders = self.contenders
        return STUDENT in contenders.job.to_capture(contenders.gpu) - contenders.captured

    @property
    def _minds_the_clock(self) -> bool:
        return self.contenders.job.problem.unit == "TFLOP/s" and not self.contenders.job.is_sweep

    def _take_the_trial(self, wanted: Iterable[str]) -> list[str]:
        """Returns the contenders that can be timed."""
        self.contenders.inputs.fill(self.contenders.buffer, -1)
        # The references come first, while the submission has had no way to touch the inputs.
        names = [name for name in wanted if self._warm_up(name)]
        if STUDENT in names and self._lacks_a_graph:
            self._take_a_first_turn()
        self._take_round(dict.fromkeys(names, TRIAL))
        return names

    def _warm_up(self, name: str) -> bool:
        """The first call compiles and tunes. Returns whether this contender can be timed."""
        # Outside a sweep, a reference's results are checked by the samples of its trial.
        is_compared = name == STUDENT or (self.contenders.job.is_sweep and name != PYTORCH)
        try:
            reply = self.contenders.call(name, is_compared, reads_code=name == STUDENT)
        except SubmissionFailed as failure:
            if name != OWN_CUDA:
                raise
            self.notes.append(f"{failure.finding.message} So it was not timed.")
            return False
        if isinstance(reply, Failed):
            self.notes.append(f"The CUDA reference was not timed. {reply.message}")
        elif name == STUDENT:
            self.compiled = reply.evidence
            self.has_stale_answers = reply.has_waited and name in self.contenders.captured
            if self.has_stale_answers:
                self.notes.append(WAITS_LEFT_OUT)
            if reply.tuning_cut_short:
                self.notes.append("Tuning reached its time limit, and kept the best it had found.")
        return not isinstance(reply, Failed)

    def _take_a_first_turn(self) -> None:
        """With no graph, a first turn also times the loading of the grader's own kernels. Turns
        planned from it would have too few calls to share the cost of waking the worker."""
        self.contenders.inputs.fill(self.contenders.buffer, -2)
        self.contenders.prepare(STUDENT, TRIAL, seed=0, is_compared=False)
        self.contenders.take_turn(STUDENT)

    def _take_round(self, plans: dict[str, TurnPlan], is_compared: bool = False) -> None:
        """All get the same new inputs, which are made after the submission has been captured."""
        contenders, seed = self.contenders, self.chance.getrandbits(48)
        order = self.chance.sample(list(plans), len(plans))
        if self._minds_the_clock:  # The GPU then rests during the capture too.
            order.sort(key=lambda name: name != STUDENT)
        is_prepared_early = STUDENT in plans and not contenders.job.is_sweep
        if is_prepared_early:
            contenders.prepare(STUDENT, plans[STUDENT], seed, is_compared)
        contenders.inputs.fill(contenders.buffer, len(self._rounds))
        taken = Round({}, {})
        for name in order:
            if name != STUDENT or not is_prepared_early:
                contenders.prepare(name, plans[name], seed, is_compared and name == STUDENT)
            if self._rounds and not contenders.job.is_sweep:
                time.sleep(REST_SECONDS if self._minds_the_clock else ASLEEP_SECONDS)
            taken.turns[name], taken.samples[name] = contenders.take_turn(name)
        self._rounds.append(taken)

    def _plan(self) -> dict[str, TurnPlan]:
        """Each turn gets enough calls to last `round_ms`, going by the trial."""
        job, trial = self.contenders.job, self._rounds[0].turns
        limits = job.timing.round_ms, self.contenders.most_calls()
        plans = {
            n: turns.plan_turn(trial[n].reported, *limits) for n in job.contenders if n in trial
        }
        if not job.is_sweep:  # Each of the submission's calls needs a trusted one to compare with.
            most = max(plan.calls for name, plan in plans.items() if name != STUDENT)
            plans[STUDENT] = replace(plans[STUDENT], calls=min(plans[STUDENT].calls, most))
        return plans

    def _sweep(self, plans: dict[str, TurnPlan]) -> dict[str, list[float]]:
        for rounds_left in reversed(range(self.contenders.job.timing.rounds)):
            self._take_round(plans, is_compared=rounds_left == 0)
        return {name: self._reported(name) for name in plans}

    def _checked_times(self, plans: dict[str, TurnPlan]) -> dict[str, list[float]]:
        contenders = self.contenders
        references = [name for name in plans if name not in (STUDENT, PYTORCH)]
        self._check_the_trial(references)
        jitter = contenders.gpu.reply_jitter_seconds
        for _ in range(MOST_BLOCKS):
            for _ in range(contenders.job.timing.rounds):
                self._take_round(plans)
            trusted = [r.turns[name] for r in self._rounds[1:] for name in plans if name != STUDENT]
            if not turns.corrected_times(self._turns(STUDENT), trusted, JITTER_TO_STOP * jitter):
                break
        corrected = turns.corrected_times(self._turns(STUDENT), trusted, jitter)
        self._check_the_furthest_call(max(plans, key=lambda n: (plans[n].calls, n != STUDENT)))
        # This call's time is not kept. It catches code that cheats when it sees no watch.
        contenders.inputs.fill(contenders.buffer, len(self._rounds))
        contenders.call(STUDENT, is_compared=True, is_watched=False, may_launch="any")

        times = {name: self._reported(name) for name in plans}
        if corrected:
            self._tell_of_correction(*map(statistics.median, (times[STUDENT], corrected)))
            times[STUDENT] = corrected
        times = {name: turns.without_sampling(each, trusted) for name, each in times.items()}
        self._require_possible(times)
        if self._lacks_a_graph:
            self.notes.append(NOT_CAPTURED)
        if not all(turn.reported.hears_every_launch for turn in self._turns(STUDENT)):
            self.notes.append(NOT_HEARD)
        return times

    def _check_the_trial(self, references: list[str]) -> None:
        """A course's own reference may launch on a stream that a capture does not see."""
        contenders, samples = self.contenders, self._rounds[0].samples
        if references and (wrong := self._first_wrong(0, {n: samples[n] for n in references})):
            name, finding = wrong
            raise (
                NotCaptured(name)
                if name in contenders.captured
                else contenders.error(name, finding)
            )

    def _check_the_furthest_call(self, trusted: str) -> None:
        distances = [
            (distance, number, call)
            for number, taken in enumerate(self._rounds[1:], 1)
            for call, distance in enumerate(
                taken.samples[STUDENT].distances(taken.samples[trusted]).tolist()
            )
        ]
        _, number, call = max(distances)
        self.contenders.inputs.fill(self.contenders.buffer, number)
        if wrong := self._first_wrong(call, {STUDENT: self._rounds[number].samples[STUDENT]}):
            raise SubmissionFailed(wrong[1])

    def _first_wrong(self, call: int, samples: dict[str, Samples]) -> tuple[str, Finding] | None:
        problem, inputs = self.contenders.job.problem, self.contenders.inputs.of_call(call)
        return self.contenders.samples.first_wrong(problem, inputs, call, samples)

    def _tell_of_correction(self, claimed: float, seen: float) -> None:
        message = (
            f"The worker reported {claimed * 1e6:,.0f} µs a call. The judge's clock saw at least "
            f"{seen * 1e6:,.0f} µs, which is what was scored."
        )
        jitter = self.contenders.gpu.reply_jitter_seconds / self._turns(STUDENT)[0].calls
        if seen - claimed > max(FLAGGED_SHARE * claimed, jitter):
            self.contenders.flags.append(Remark("flag", "clock_gap", message))
        else:
            self.notes.append(message)

    def _require_possible(self, times: dict[str, list[float]]) -> None:
        least = turns.floor(self.roofline_seconds, [t for n, t in times.items() if n != STUDENT])
        if (scored := statistics.median(times[STUDENT])) < least:
            message = f"{scored * 1e6:,.0f} µs a call is less than this GPU needs for the work."
            flags = (*self.contenders.flags, Remark("flag", "below_the_floor", message))
            raise SubmissionFailed(Finding(Verdict.UNFAIR_TIME, message, remarks=flags))

    def _turns(self, name: str) -> list[Turn]:
        """Those of the rounds that count."""
        rounds = self._rounds[1:]
        if self._minds_the_clock:
            rounds.sort(key=lambda taken: taken.turns[STUDENT].reported.gpu_seconds)
            del rounds[math.ceil(len(rounds) / 2) :]
        return [taken.turns[name] for taken in rounds]

    def _reported(self, name: str) -> list[float]:
        return [turn.reported.gpu_seconds for turn in self._turns(name)]
