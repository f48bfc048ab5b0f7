"""Format column names and values as plot labels of bounded length."""

from collections.abc import Hashable, Sequence

_MAX_NAME_LENGTH = 34  # about a third of the width of a figure
_CONTEXT_LENGTH = 8  # characters that are kept on each side of a difference between names


def truncate_label(name: Hashable, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Return `name` on one line, with an ellipsis in the middle if it exceeds `max_length`."""
    text = " ".join(str(name).split())
    if len(text) <= max_length:
        return text
    return f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def truncate_value(value: object, max_length: int) -> str:
    """Return `value` as a truncated label. A timestamp at midnight shows only its date."""
    return truncate_label(str(value).removesuffix(" 00:00:00"), max_length)


def format_names(names: Sequence[Hashable]) -> list[str]:
    """Return distinct, truncated labels. Names that would collide show where they differ."""
    texts = [" & ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]
    labels = [truncate_label(text) for text in texts]
    for duplicate in {label for label in labels if labels.count(label) > 1}:
        indices = [k for k, label in enumerate(labels) if label == duplicate]
        prefix_length = _count_common_prefix([texts[k] for k in indices])
        suffix_length = _count_common_prefix([texts[k][prefix_length:][::-1] for k in indices])
        start = max(0, prefix_length - _CONTEXT_LENGTH)
        for k in indices:
            text = texts[k]
            middle = text[start : len(text) - max(0, suffix_length - _CONTEXT_LENGTH)]
            labels[k] = (
                f"{text[:_CONTEXT_LENGTH]}…{truncate_label(middle)}…{text[-_CONTEXT_LENGTH:]}"
            )
    return [
        f"{label} ({k + 1})" if labels.count(label) > 1 else label for k, label in enumerate(labels)
    ]


def _count_common_prefix(texts: list[str]) -> int:
    """Return the number of leading characters that all `texts` share."""
    differs = [len(set(characters)) > 1 for characters in zip(*texts, strict=False)]
    return [*differs, True].index(True)


def describe_omitted_columns(n_plotted: int, n_columns: int) -> str:
    """Return a second line for an axis label, or "" if every column is plotted."""
    if n_plotted == n_columns:
        return ""
    return f"\ntop {n_plotted} of {n_columns:,} columns; {n_columns - n_plotted:,} more not shown"
