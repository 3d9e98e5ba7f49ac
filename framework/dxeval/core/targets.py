"""What a planned study must achieve."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve, field, fields, frozen

from dxeval.core.interfaces import Contrast, Direction, Estimand
from dxeval.errors import InputError
from dxeval.validators import inside, positive

#: The hypotheses that an estimand's `goal` and `margin` add.
GOAL, NON_INFERIORITY = "goal", "non_inferiority"


@frozen(kw_only=True)
class Aim:
    """One thing to achieve: to reject a `hypothesis`, or to show something of an `estimand`.

    Parameters
    ----------
    goal, margin
        The one-sided test that `estimand` would have with this option must succeed.
    better
        Which values are good, `higher` or `lower`, for an estimand that does not know, such as a trial's
        difference.
    excludes
        The interval of `estimand` must leave out this value.
    width
        The interval of `estimand` must be no wider than this.
    at
        Picks one row where there are several: `{test: ct}`, or `{test: ct, versus: mri, contrast: ratio}`.
    """

    hypothesis: str | None = None
    estimand: Estimand | None = None
    goal: float | None = None
    margin: float | Mapping[Contrast, float] | None = None
    better: Direction | None = None
    excludes: float | None = None
    width: float | None = field(default=None, validator=positive)
    at: Mapping[str, str | float] = field(factory=dict)

    def __attrs_post_init__(self) -> None:
        shown = [name for name in ("excludes", "width") if getattr(self, name) is not None]
        if self.claimed and self.width is None:
            shown += self.claimed.claims
        of_estimand = self.estimand and len(shown) == 1 and not self.hypothesis
        of_hypothesis = self.hypothesis not in (None, GOAL, NON_INFERIORITY) and not (self.estimand or shown)
        if not of_estimand and not of_hypothesis:
            raise InputError(
                "Give a `hypothesis`, or else an `estimand` and one of `goal`, `margin`, `excludes` and "
                "`width`."
            )
        if self.estimand:
            self._check_range(self.estimand)

    def _check_range(self, estimand: Estimand) -> None:
        least, most = estimand.extremes(str(self.at.get("output", "")))
        if self.width and self.width >= most - least:
            raise InputError(f"No interval of {estimand.title} is so wide. For 10 points, write 0.1.")
        if self.excludes is not None and "contrast" not in self.at and not least < self.excludes < most:
            raise InputError(f"{estimand.title} can never be {self.excludes:g}. Write 70% as 0.7.")

    @property
    def claimed(self) -> Estimand | None:
        """The estimand, with any goal or margin."""
        claims: dict[str, Any] = {
            name: getattr(self, name)
            for name in ("goal", "margin", "better")
            if getattr(self, name) is not None
        }
        return self.estimand and evolve(self.estimand, **claims)

    @property
    def tested(self) -> str | None:
        """The hypothesis that must be rejected, if any."""
        claims = self.claimed.claims if self.claimed and self.width is None else []
        return {"goal": GOAL, "margin": NON_INFERIORITY}[claims[0]] if claims else self.hypothesis


@frozen(kw_only=True)
class Target(Aim):
    """What the study must achieve, and how often.

    Parameters
    ----------
    power
        The chance of achieving it. A `width` needs none, and is then the median width.
    all
        Several aims that one study must achieve together, each with the keys of a target but `power`.
    """

    power: float | None = field(default=None, validator=inside(0, 1))
    all: tuple[Aim, ...] = ()

    def __attrs_post_init__(self) -> None:
        if not self.all:
            super().__attrs_post_init__()
        elif any(getattr(self, each.name) not in (None, {}) for each in fields(Aim)):
            raise InputError("Beside `all`, give only `power`. The rest goes into its list.")
        if self.power is None and self.width is None:
            raise InputError("Give the `power`, such as 0.8.")

    @property
    def aims(self) -> tuple[Aim, ...]:
        """Where an estimand is named twice, the later ones are labelled so that their rows stay apart."""
        aims, titles = [], set()
        for position, aim in enumerate(self.all or (self,), 1):
            if aim.estimand and aim.estimand.title in titles:
                aim = evolve(aim, estimand=evolve(aim.estimand, label=f"{aim.estimand.title} {position}"))
            titles |= {aim.estimand.title} if aim.estimand else set()
            aims.append(aim)
        return tuple(aims)

    @property
    def versus(self) -> str | None:
        """The test or marker that others are compared with, if an aim names one."""
        return next((str(aim.at["versus"]) for aim in self.aims if "versus" in aim.at), None)

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        return tuple(aim.claimed for aim in self.aims if aim.claimed)
