"""The errors that this package raises on purpose."""

NOTHING_TO_RESUME = "not an unfinished run, so there is nothing to resume. To train it further, leave out resume"


class AeroError(Exception):
    """Something the user can put right. The message is one line that names the file or argument, and the cause."""


class CompatibilityError(AeroError):
    """The installed Ultralytics lacks something that this package builds on."""


def one_line(error: BaseException) -> str:
    """Return an error's message for the terminal, without the traceback that a loading process puts before it."""
    return " ".join(str(error).rpartition("AeroError: ")[2].splitlines())
