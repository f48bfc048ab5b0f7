"""Histories and fits from scripted scores."""

from dataclasses import replace

import numpy as np

from borutalite._importance.factory import Scorer
from borutalite._importance.scores import RoundSpec, Scores
from borutalite._inference.history import Criteria, History, Significance, add_rounds
from borutalite._inference.loop import RunOptions, run_until_decided
from borutalite._inference.rules import CALIBRATED


def make_criteria(**settings):
    return Criteria(**{"alpha": 0.05, **settings})


def make_history(real, shadows, null_strata=None, perc=100):
    """Record (rounds, columns) scores. NaN marks an eliminated column."""
    real, shadows = np.array(real, dtype=float), np.array(shadows, dtype=float)
    n_columns = real.shape[1]
    null_strata = np.zeros(n_columns, int) if null_strata is None else np.array(null_strata)
    history = History.create(np.arange(n_columns), null_strata)
    for scores, shadow in zip(real, shadows, strict=True):
        active = np.flatnonzero(~np.isnan(scores))
        round_spec = RoundSpec(active, np.arange(len(shadow)), None)
        history = add_rounds(history, round_spec, [Scores(scores[active], shadow)], perc)
    return history


def make_history_with_hits(hits, n_rounds, qvalues=1.0, log_error=0.0, design_effect=1, **fields):
    real = np.where(np.arange(n_rounds)[:, None] < hits, 2, 0)
    history = make_history(real, np.ones_like(real))
    qvalues = np.broadcast_to(qvalues, len(hits))
    significance = Significance(qvalues, qvalues, np.full(len(hits), log_error), design_effect)
    fields = {name: np.array(value) for name, value in fields.items()}
    return replace(history, significance=significance, **fields)


def run_scripted_fit(real, shadows, rule=CALIBRATED, options=None, **settings):
    """Cycle through the (rounds, columns) scripts. Returns the history, the stop reason, and each
    round's specification."""
    real, shadows, round_specs = np.array(real, dtype=float), np.array(shadows, dtype=float), []

    def score_round(spec):
        round_specs.append(spec)
        k = spec.seed.spawn_key[0]
        return Scores(real[k % len(real), spec.active], shadows[k % len(shadows), spec.shadowed])

    scorer = Scorer(score_round, np.arange(real.shape[1]), np.zeros(real.shape[1], int))
    criteria, options = make_criteria(**settings), options or RunOptions(0, 1)
    return *run_until_decided(scorer, rule, criteria, options), round_specs
