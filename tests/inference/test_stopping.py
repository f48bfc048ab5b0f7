"""The stopping rule, on both sides of each boundary."""

import pytest
from scripts import make_criteria, make_history_with_hits

from borutalite._importance.scores import Purpose
from borutalite._inference.stopping import plan_batch

SPECIALIZED = frozenset({Purpose.HITS, Purpose.NULL})


def plan_purpose(history, needs_hits=True, **settings):
    batch = plan_batch(history, make_criteria(**{"purposes": SPECIALIZED, **settings}), needs_hits)
    return batch and batch.purpose


def make_confirmed(n_rounds, qvalue, log_error, n_columns=1, **fields):
    """Return a history whose hit rates are all resolved."""
    hits, decisions = [n_rounds] * n_columns, [1] * n_columns
    return make_history_with_hits(
        hits, n_rounds, qvalue, log_error, hit_decisions=decisions, **fields
    )


def test_first_batch_ends_at_the_first_round_that_can_decide():
    history = make_history_with_hits([0], 0)
    assert plan_batch(history, make_criteria()) == (Purpose.FULL, 8)
    assert plan_batch(history, make_criteria(min_iter=20)) == (Purpose.FULL, 20)


@pytest.mark.parametrize(
    ("qvalue", "log_error", "expected"),
    [
        (0.018, 1, None),
        (0.019, 1, Purpose.FULL),
        (0.13, 1, Purpose.FULL),
        (0.14, 1, None),
        (0.05, 0.21, Purpose.FULL),
        (0.05, 0.19, None),
    ],
)
def test_qvalue_is_open_while_its_interval_contains_alpha(qvalue, log_error, expected):
    assert plan_purpose(make_confirmed(8, qvalue, log_error)) is expected


def test_qvalue_of_a_column_with_few_hits_is_open_only_if_it_alone_decides():
    history = make_history_with_hits([0], 8, 0.05, 1, hit_decisions=[-1])
    assert plan_purpose(history) is None
    assert plan_purpose(history, needs_hits=False) is Purpose.FULL


def test_correlated_shadows_are_replaced_by_decorrelated_draws():
    history = make_confirmed(8, 0.05, 1, design_effect=3)
    assert plan_batch(history, make_criteria(purposes=SPECIALIZED)) == (Purpose.NULL, 16)
    assert plan_purpose(history, purposes=frozenset()) is Purpose.FULL


def test_open_hit_rate_gets_max_only_rounds_where_those_suffice():
    history = make_history_with_hits([6], 8, 0.001)
    assert plan_purpose(history) is Purpose.HITS
    assert plan_purpose(history, perc=90) is Purpose.FULL
    assert plan_purpose(history, purposes=frozenset()) is Purpose.FULL


def test_later_rounds_are_reduced_if_the_scorer_can_do_that():
    history = make_confirmed(8, 0.05, 1)
    assert plan_purpose(history, purposes=frozenset(Purpose)) is Purpose.HITS_AND_NULL


def find_last_round(make_history, **settings):
    return next(n for n in range(8, 400) if not plan_purpose(make_history(n), **settings))


@pytest.mark.parametrize(
    ("hit_rate", "qvalue", "n_columns", "expected"),
    [(0.6, 0.5, 5, 12), (0.25, 0.001, 5, 12), (0.6, 0.001, 1, 28), (0.6, 0.001, 9, 44)],
    ids=["high q-value", "low hit rate", "one contender", "at the limit"],
)
def test_budget_grows_with_the_contenders(hit_rate, qvalue, n_columns, expected):
    def make_history(n_rounds):
        return make_history_with_hits([int(hit_rate * n_rounds)] * n_columns, n_rounds, qvalue)

    assert find_last_round(make_history) == expected


def test_cheap_rounds_raise_the_limit():
    def make_history(n_rounds):
        return make_history_with_hits([n_rounds // 2 + 1] * 20, n_rounds, 0.001)

    assert find_last_round(make_history, seconds_per_round=0.01) == 84


def test_small_alpha_gets_more_null_draws():
    def count_draws(alpha):
        return find_last_round(lambda n_rounds: make_confirmed(n_rounds, alpha, 1), alpha=alpha)

    assert count_draws(0.01) == 5 * count_draws(0.05)


def test_batches_grow():
    criteria = make_criteria(seconds_per_round=1e-6)
    histories = (make_history_with_hits([n // 2] * 30, n, 0.001) for n in (8, 28, 32, 64))
    assert [plan_batch(history, criteria).n_rounds for history in histories] == [4, 4, 8, 16]
