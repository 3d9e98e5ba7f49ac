import compileall
import gc
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, settings

import dxeval

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
# `pytest --hypothesis-profile deep` tries other examples on every run, and prints how to repeat a failure.
settings.register_profile(
    "deep", settings.get_profile("quick"), max_examples=500, derandomize=False, print_blob=True
)
settings.load_profile("quick")


def pytest_configure(config):
    # Compiled samplers are shared between test processes, and kept out of the user's own cache.
    os.environ["XDG_CACHE_HOME"] = str(ROOT / ".pytest_cache" / "xdg")
    # As the command does. Otherwise much of the run goes on searching the libraries for garbage.
    gc.set_threshold(200_000)
    # Many tests start Python anew. Where it is told to keep no bytecode, each would compile dxeval again.
    if not hasattr(config, "workerinput"):
        for source in ("framework", "plugins"):
            compileall.compile_dir(ROOT / source, quiet=1)


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of reference data, ../shared, is absent")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "specs"


class Answers:
    """A result's estimates, parameters and tests in one table, for properties that compare two results."""

    LIMITS = ("lower", "upper")
    NUMBERS = ("estimate", "se", *LIMITS, "statistic", "df", "p_value", "p_adjusted")

    def __init__(self, table):
        self.table = table

    @classmethod
    def of(cls, result):
        # A comparison's p-value follows from its limits, which may come from draws.
        estimates = result.estimates.drop(columns=["p_value", "p_adjusted"], errors="ignore")
        tables = [estimates, result.parameters, result.tests]
        named = [table.rename(columns={"estimand": "name", "hypothesis": "name"}) for table in tables]
        table = pd.concat([table for table in named if len(table)], ignore_index=True)
        table = table.drop(
            columns=["analysis", "estimator", "note", "caution", "probability_greater"], errors="ignore"
        )
        answers = cls(table.assign(contrast=table.get("contrast", "")))
        labels = answers.labels
        answers.table[labels] = answers.table[labels].astype(object).fillna("")
        # An estimand that is also a parameter is in two of the tables.
        return cls(answers.table.drop_duplicates(labels))

    @property
    def labels(self):
        return [column for column in self.table if column not in self.NUMBERS]

    def only(self, *names, contrast=""):
        """The rows with these names, or any name: their own values, or else one kind of comparison."""
        rows = self.table[self.table["contrast"] == contrast]
        assert set(names) <= set(rows["name"])
        return Answers(rows[rows["name"].isin(names)] if names else rows)

    def where(self, **labels):
        return Answers(self.table[self.table[list(labels)].eq(pd.Series(labels)).all(axis=1)])

    def without(self, *names):
        return Answers(self.table[~self.table["name"].isin(names)])

    def renamed(self, labels):
        """With each label that is a key of `labels` replaced, in whichever column it is."""
        new = {name: [labels.get(old, old) for old in self.table[name]] for name in self.labels}
        return Answers(self.table.assign(**new))

    def changed(self, **functions):
        return Answers(self.table.assign(**{name: f(self.table[name]) for name, f in functions.items()}))

    def through(self, function):
        """With estimates and limits put through a monotone function, and so with no standard errors."""
        estimate, *ends = (function(self.table[name]) for name in ("estimate", *self.LIMITS))
        table = self.table.assign(estimate=estimate, lower=np.minimum(*ends), upper=np.maximum(*ends))
        return Answers(table.drop(columns="se"))

    def assert_same(self, other, columns=NUMBERS, rtol=1e-6, atol=1e-8, of_width=0):
        """The same rows with the same numbers. `of_width` allows that share of each interval's width too."""
        first, second = self._by_label(), other._by_label()
        assert list(first.index) == list(second.index)
        columns = [name for name in columns if name in first and name in second]
        assert columns
        margin = atol + of_width * np.nan_to_num(first["upper"] - first["lower"], posinf=0)
        for name in columns:
            same = np.isclose(first[name], second[name], rtol, margin, equal_nan=True)
            assert same.all(), f"The {name} differs:\n{first[name][~same]}\n{second[name][~same]}"
        # Two failed fits agree, but hypothesis must not count them as an example.
        assume(first[columns].notna().any(axis=None))

    def _by_label(self):
        labels = self.table[self.labels].to_numpy()
        index = [", ".join(str(label) for label in row if label != "") for row in labels]
        return self.table.set_axis(index).sort_index()


@pytest.fixture(scope="session")
def answers():
    """The `Answers` of one estimator, on one table."""

    def estimate(design, data, estimator, estimands):
        result = dxeval.estimate(
            design=design, data=data, estimators=[estimator], estimands=estimands, seed=1
        )
        return Answers.of(result)

    return estimate


@pytest.fixture(scope="session")
def page_of():
    """The section of a result's first analysis, in the words that its page has."""
    from dxeval.report import assembly
    from dxeval.reporting.options import ReportOptions

    def assembled(result):
        with assembly.in_words_of(result.analyses[0], ReportOptions()):
            return assembly.assemble(result.analyses[0])

    return assembled
