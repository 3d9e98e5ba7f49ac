"""The reviewers' own GRADE ratings of the certainty of their evidence. None is ever worked out."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

Grade = Literal["very low", "low", "moderate", "high"]


@frozen(kw_only=True)
class Rating:
    """
    Parameters
    ----------
    because
        Why it was rated so, for a footnote.
    """

    rating: Grade
    because: str = ""


@frozen(kw_only=True)
class Ratings:
    """
    Parameters
    ----------
    sensitivity
        Of the evidence on true positives and false negatives.
    specificity
        Of the evidence on true negatives and false positives.
    """

    sensitivity: Grade | Rating | None = None
    specificity: Grade | Rating | None = None

    def given(self) -> dict[str, Rating]:
        both = {"sensitivity": self.sensitivity, "specificity": self.specificity}
        return {
            rate: Rating(rating=own) if isinstance(own, str) else own for rate, own in both.items() if own
        }


@frozen(kw_only=True)
class Certainty(Ratings):
    """Ratings for the review as a whole, or for each of its tests.

    Parameters
    ----------
    tests
        Ratings by the name of a test, a level or a group, or of a comparison such as `CT vs MRI`.
    """

    tests: Mapping[str, Ratings] = field(factory=dict)
