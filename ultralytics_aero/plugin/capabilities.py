"""Check that the installed Ultralytics has what one task needs, when that task is first asked for.

A check imports only the modules that its task is about to use, so a changed trainer leaves prediction as it was.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from inspect import signature
from operator import attrgetter

from ..errors import CompatibilityError, one_line
from .names import NEEDS, NEWEST_TESTED, OLDEST_TESTED, PARAMETERS


def intact(name: str) -> bool:
    """Say whether a name is where we expect it, with the parameters that we expect."""
    module, attribute = name.split(":")
    expected = PARAMETERS[name].split()
    try:
        found = list(signature(attrgetter(attribute)(import_module(f"ultralytics.{module}"))).parameters)
    except (ImportError, AttributeError, TypeError):
        return False
    return found[: len(expected)] == expected


def moved(task: str) -> list[str]:
    """Return the names that a capability or feature needs and does not find."""
    return [name.replace(":", ".") for name in NEEDS[task] if not intact(name)]


@cache
def require(task: str) -> None:
    """Raise `CompatibilityError` unless a capability or feature has all its names."""
    if names := moved(task):
        raise _unable(task, f"which has changed {', '.join(names[:3])}{', ...' * (len(names) > 3)}")


@contextmanager
def importing_for(task: str) -> Iterator[None]:
    """Require a task, and report an import from Ultralytics that fails in our modules for it."""
    require(task)
    try:
        yield
    except ImportError as error:
        if (error.name or "").partition(".")[0] != "ultralytics":
            raise
        raise _unable(task, f"which has changed: {one_line(error).split(' (')[0]}") from error


def _unable(task: str, cause: str) -> CompatibilityError:
    from ultralytics import __version__

    return CompatibilityError(
        f"ultralytics-aero cannot {task} under ultralytics {__version__}, {cause}. "
        f"Upgrade ultralytics-aero, or: pip install ultralytics=={NEWEST_TESTED}"
    )


def is_tested(release: str) -> bool:
    """Say whether a release of Ultralytics lies within those that our tests were run under."""
    oldest, this, newest = (list(map(int, re.findall(r"\d+", v)[:3])) for v in (OLDEST_TESTED, release, NEWEST_TESTED))
    return oldest <= this <= newest


@cache
def mention_untested_release() -> None:
    """Say once that the installed Ultralytics is not one that we have tested."""
    from ultralytics import __version__
    from ultralytics.utils import LOGGER

    if not is_tested(__version__):
        LOGGER.warning(
            f"ultralytics-aero was tested with ultralytics {OLDEST_TESTED} to {NEWEST_TESTED}, and this is "
            f"{__version__}. Run `aero check` to see that they work together"
        )
