"""Refusals. Each gives the place, the finding and the remedy."""

import difflib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import SupportsInt


class Error(Exception):
    """dprep refused, or could not finish. The message says why, and what to do."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))  # a library's reason may quote a whole URL


class JobError(Error):
    """The job, the parameters or the command line are wrong, whatever the rows hold."""


class InterruptedRunError(Error):
    """The cluster or the storage went away. What was done is kept for the next run of the job."""


class Terminated(KeyboardInterrupt):
    """The system asked the process to end. Unlike after Ctrl-C, what was done is kept."""


@contextmanager
def blame(place: str) -> Iterator[None]:
    """Put `place` in front of any refusal raised inside."""
    try:
        yield
    except Error as error:
        raise type(error)(f"{place}: {error}") from error.__cause__


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into a refusal."""
    try:
        yield
    except (ConnectionError, TimeoutError) as error:
        raise InterruptedRunError(
            f"cannot reach {path}: {reason(error)}. Nothing was replaced, and running the job "
            "again resumes it."
        ) from error
    except OSError as error:
        raise Error(f"cannot write {path}: {reason(error)}. Nothing was replaced.") from error


def reason(error: BaseException) -> str:
    """What went wrong, without the path that the system adds."""
    number = getattr(error, "errno", None)
    if number and not error.__cause__:
        return os.strerror(number)
    return str(getattr(error, "strerror", None) or error).rstrip(".") or "it was stopped"


def without_secrets(text: str) -> str:
    """Text in which no URL has a password or a signed query."""
    return re.sub(r"(?<=://)(?:[^/\s]*@)?([^\s?]*)(?:\?[^\s=]*=[^\s'\"]*)?", r"\1", text)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that there is no such name, and offer the nearest."""
    names = {other.strip().casefold(): other for other in known}
    if nearest := difflib.get_close_matches(name.strip().casefold(), names, n=1):
        return f"there is no {what} {name!r}. Did you mean {names[nearest[0]]!r}?"
    return f"there is no {what} {name!r}. Choose from: {listed(names.values(), most=20)}."


def listed(names: Iterable[object], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "none") + more


def counted(count: SupportsInt, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{int(count):,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def sized(size: float) -> str:
    """A number of bytes as people say it."""
    for unit, factor in {"TB": 1e12, "GB": 1e9, "MB": 1e6, "kB": 1e3}.items():
        if size >= factor:
            return f"{size / factor:,.{int(size < 10 * factor)}f} {unit}"
    return f"{size:.0f} bytes"


def cell(value: object) -> str:
    """A value in a table."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
