"""What the user is told of how the rows are related."""

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Structure:
    """How the rows were found, or said, to be related.

    Attributes
    ----------
    n_rows : int
        The rows of positive weight.
    n_counted_once : int
        Those that were left out as copies or blends of others.
    n_independent : int or None
        Roughly how many independent rows would say as much about the target's mean.
    time, subject, place : str or None
        The key's columns, or where else it came from.
    n_subjects : int or None
    """

    n_rows: int
    n_counted_once: int = 0
    n_independent: int | None = None
    time: str | None = None
    subject: str | None = None
    n_subjects: int | None = None
    place: str | None = None

    def __repr__(self) -> str:
        lines = {
            "rows": f"{self.n_rows:,}",
            "copies or blends, left out": self.n_counted_once and f"{self.n_counted_once:,}",
            "time": self.time,
            "subjects": self.subject and f"{self.n_subjects:,}, from {self.subject}",
            "place": self.place,
            "independent rows": self.n_independent and f"about {self.n_independent:,}",
        }
        return "\n".join(f"{name}: {text}" for name, text in lines.items() if text)
