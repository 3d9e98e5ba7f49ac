"""What dxeval raises, and how a problem is pointed out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from attrs import evolve, field, frozen

from dxeval.text import listed

KeyPath = tuple[str | int, ...]


@frozen
class Problem:
    """One thing that is wrong with a spec or its data, and where it is."""

    message: str
    file: str = ""
    line: int | None = None
    column: str = ""
    path: KeyPath = ()
    #: Further rows with the same fault.
    other_lines: Sequence[int] = field(default=(), hash=False)

    def __str__(self) -> str:
        unit = "row" if self.column else "line"
        lines = (
            f"{unit}s {listed([self.line, *self.other_lines], 5)}"
            if self.other_lines
            else f"{unit} {self.line}"
        )
        place = [
            self.file,
            "" if self.line is None else lines,
            self.column and f"column {self.column!r}",
            "" if self.column else ".".join(map(str, self.path)),
        ]
        where = ", ".join(filter(None, place))
        return f"{where}: {self.message}" if where else self.message


class DxevalError(Exception):
    """Anything that dxeval explains in its own words."""


class InputError(DxevalError, ValueError):
    """The spec or its data is wrong. Holds every problem that was found."""

    def __init__(self, *problems: Problem | str) -> None:
        super().__init__(*problems)
        self.problems = tuple(Problem(p) if isinstance(p, str) else p for p in problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class FitError(DxevalError):
    """This data cannot be fitted. The message is the reason that the output gives."""


class MalformedFit(DxevalError):
    """An estimator returned something that breaks the rules of `Fit`."""


class Problems(list[Problem]):
    """Gathers problems, so that users hear of all of them at once."""

    @contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """Note an InputError raised inside, as lying under `path`, and carry on after the block."""
        try:
            yield
        except InputError as error:
            self.extend(evolve(problem, path=path + problem.path) for problem in error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that follows "unknown name": the likely intent, or else the choices."""
    choices = {choice.lower(): choice for choice in known}
    if close := get_close_matches(str(name).lower(), choices, n=1):
        return f"Did you mean {choices[close[0]]!r}?"
    return f"Choose from: {', '.join(choices.values())}." if choices else "There is nothing to choose from."


class UnknownFigure(InputError):
    """An edited figure has a name that the report does not use."""
