"""The Boruta loop: score a batch of rounds, count hits, test, and repeat until the rule stops."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._clock import get_time
from .._importance.factory import Scorer
from .._importance.scores import Purpose, RoundSpec, Scores
from .binomial import find_decisive_round
from .history import TENTATIVE, Criteria, History, add_rounds
from .progress import open_progress_bar
from .rules import Rule, run_tests
from .workers import ScoreRounds, open_workers

_CHUNK_SECONDS = 1.5  # long enough to keep workers busy, short enough for a progress bar to move


@dataclass(frozen=True)
class RunOptions:
    """How to run the rounds. Only `entropy` and the two limits affect the result."""

    entropy: int
    n_workers: int
    verbose: bool = False
    deadline: float = np.inf  # as `get_time` counts
    n_iter_no_change: float = np.inf

    def derive_seed(self, *spawn_key: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.entropy, spawn_key=spawn_key)


def make_criteria(scorer: Scorer, **settings: Any) -> Criteria:
    """Return the criteria with those `settings`, and with what they need to know of the scorer."""
    return Criteria(
        purposes=scorer.purposes,
        seconds_per_round=scorer.seconds_per_round,
        depends_on_active_set=scorer.depends_on_active_set,
        **settings,
    )


def run_until_decided(
    scorer: Scorer, rule: Rule, criteria: Criteria, options: RunOptions
) -> tuple[History, str]:
    """Return the history, and the reason why it ends.

    Round k always has seed k, and the active columns change only between batches. So a batch can
    run in chunks of any size, on any workers, with the same result.
    """
    history = History.create(scorer.features, scorer.null_strata, rule.eliminates)
    with (
        open_workers(scorer, options.n_workers) as score_rounds,
        open_progress_bar(options.verbose) as show_progress,
    ):
        runner = _ChunkRunner(score_rounds, options)
        while batch := rule.plan_batch(history, criteria):
            if batch.purpose is Purpose.NULL:
                first = len(history.decorrelated_scores)
                seeds = [options.derive_seed(k, 1) for k in range(first, first + batch.n_rounds)]
            else:
                limit = _get_round_limit(history, criteria, options)
                if history.n_rounds >= limit:
                    return history, "max_iter" if limit == criteria.max_iter else "early_stopping"
                stop = min(history.n_rounds + batch.n_rounds, limit)
                seeds = [options.derive_seed(k) for k in range(history.n_rounds, stop)]

            active, shadowed = history.active, rule.choose_shadows(history)
            round_specs = [RoundSpec(active, shadowed, seed, batch.purpose) for seed in seeds]
            for rounds in runner.run(round_specs):
                history = add_rounds(history, round_specs[0], rounds, criteria.perc)
                show_progress(history)
            history = run_tests(history, rule, criteria, batch.purpose)
            show_progress(history)
            if runner.is_out_of_time:
                return history, "max_time"
    is_tentative = history.feature_decisions[history.features] == TENTATIVE
    return history, "settled" if is_tentative.any() else "all_decided"


def _get_round_limit(history: History, criteria: Criteria, options: RunOptions) -> int:
    """Return the round that ends the fit, unless a decision changes first."""
    last_change = max(1, history.decided_in.max())
    first_test = find_decisive_round(0, 1, history.n_hypotheses, criteria)
    return int(min(criteria.max_iter, max(first_test, last_change + options.n_iter_no_change)))


@dataclass
class _ChunkRunner:
    """Runs rounds in timed chunks, and starts none that cannot end before the deadline."""

    score_rounds: ScoreRounds
    options: RunOptions
    seconds_per_round: float | None = None  # for one worker
    is_out_of_time: bool = False

    def run(self, round_specs: list[RoundSpec]) -> Iterator[list[Scores]]:
        n_workers, deadline = self.options.n_workers, self.options.deadline
        while round_specs:
            start_time, per_worker = get_time(), 1
            if self.seconds_per_round is not None:
                if start_time + self.seconds_per_round > deadline:
                    self.is_out_of_time = True
                    return
                seconds = min(_CHUNK_SECONDS, deadline - start_time)
                per_worker = max(1, int(seconds / max(self.seconds_per_round, 1e-6)))
            chunk, round_specs = (
                round_specs[: per_worker * n_workers],
                round_specs[per_worker * n_workers :],
            )
            rounds = self.score_rounds(chunk)
            self.seconds_per_round = (get_time() - start_time) / max(1, len(chunk) // n_workers)
            yield rounds
