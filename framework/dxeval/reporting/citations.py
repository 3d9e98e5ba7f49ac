"""Papers that a report cites."""

from attrs import frozen


@frozen
class Citation:
    """In text it reads "Chu and Cole 2006". `authors` are as in "Chu H, Cole SR"."""

    authors: str
    year: int | None
    work: str

    def __str__(self) -> str:
        surnames = [author.rpartition(" ")[0] for author in self.authors.split(", ")]
        names = " and ".join(surnames) if len(surnames) < 3 else f"{surnames[0]} and others"
        return f"{names} {self.year}" if self.year else names

    @property
    def entry(self) -> str:
        """As a list of references has it."""
        return f"{self.authors} ({self.year}). {self.work}" if self.year else f"{self.authors}. {self.work}"


YUE = Citation(
    "Yue MS",
    2017,
    "Evaluation of Predictive Accuracy of Tests and Impact of Tests on Patient Outcomes. PhD thesis, Brown "
    "University.",
)
