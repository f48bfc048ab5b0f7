"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from .history import REJECTED, History


@contextmanager
def open_progress_bar(verbose: bool) -> Iterator[Callable[[History], None]]:
    """Yield a function that shows a history. There is no total, because the fit stops by itself."""
    if not verbose:
        yield lambda history: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc="BorutaLite", unit=" rounds") as bar:

        def show_progress(history: History) -> None:
            rejected, tentative, confirmed = np.bincount(
                history.feature_decisions - REJECTED, minlength=3
            )
            counts = f"confirmed={confirmed}, tentative={tentative}, rejected={rejected}"
            bar.set_postfix_str(counts, refresh=False)
            bar.update(history.n_rounds - bar.n)

        yield show_progress
