"""Where rounds run: in threads, or on the backend that `joblib.parallel_config` selects."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import batched, chain
from typing import Any
from uuid import uuid4

from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend

from .._clock import call_timed, unwrap_timed
from .._importance.factory import Scorer
from .._importance.scores import RoundSpec, ScoreRound, Scores
from .._threads import open_thread_pool

type ScoreRounds = Callable[[list[RoundSpec]], list[Scores]]
type _MapShares = Callable[[Any], Any]  # scores each worker's share of the rounds


@contextmanager
def open_workers(scorer: Scorer, n_workers: int) -> Iterator[ScoreRounds]:
    """Yield a function that scores rounds, and returns the scores in the same order."""
    backend, _ = get_active_backend(prefer="threads")
    if type(backend) is ThreadingBackend or scorer.needs_threads:
        n_workers = n_workers if scorer.gains_from_threads else 1
        pool = _open_threads(scorer.score_round, n_workers)
    else:
        pool = _open_joblib(scorer.score_round, n_workers, backend)
    with scorer.isolate(), pool as map_shares:

        def score_rounds(round_specs: list[RoundSpec]) -> list[Scores]:
            shares = batched(round_specs, -(-len(round_specs) // n_workers), strict=False)
            return list(chain.from_iterable(map_shares(shares)))

        yield score_rounds


@contextmanager
def _open_threads(score_round: ScoreRound, n_workers: int) -> Iterator[_MapShares]:
    with open_thread_pool(n_workers) as map_items:
        yield partial(map_items, partial(_score_share, score_round))


@contextmanager
def _open_joblib(score_round: ScoreRound, n_workers: int, backend: Any) -> Iterator[_MapShares]:
    with (
        _share_with_cluster(score_round, getattr(backend, "client", None)) as shared,
        Parallel(n_workers, backend=backend, batch_size=1, pre_dispatch="all") as parallel,
    ):
        yield lambda shares: unwrap_timed(
            parallel(delayed(call_timed)(_score_share, shared, share) for share in shares)
        )


@contextmanager
def _share_with_cluster(score_round: ScoreRound, dask_client: Any) -> Iterator[Any]:
    """Yield what to send with each round: on Dask, a future that each worker fetches once.

    It is the result of a task rather than scattered data, so the scheduler can restore it after the
    loss of any number of workers.
    """
    if dask_client is None:
        yield score_round
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        future = dask_client.submit(lambda: score_round, key=f"borutalite-table-{uuid4().hex}")
    try:
        yield future
    finally:
        future.release()


def _score_share(score_round: Any, round_specs: tuple[RoundSpec, ...]) -> list[Scores]:
    if not callable(score_round):  # still a future: a cluster of one thread runs it locally
        score_round = score_round.result()
    return [score_round(round_spec) for round_spec in round_specs]
