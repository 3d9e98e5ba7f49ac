"""A design and an estimator that supply any parameters, so that an estimand can be checked by itself."""

from collections.abc import Collection, Mapping

import numpy as np
import xarray as xr
from attrs import frozen

from dxeval.core.fit import Covariance, Fit, Parameter
from dxeval.core.interfaces import Context, Design, Estimator

_LABELS = {"test": ("A", "B")}


@frozen(kw_only=True)
class Values:
    true: Mapping[str, float]
    n: int = 10


@frozen(kw_only=True)
class Measured(Design):
    """Each row measures every parameter of two equal tests, to within 1%."""

    name = "measured"
    scenario_type = Values

    parameters: tuple[str, ...]

    def truth(self, scenario: Values, needs: Collection[str]) -> Fit:
        values = {name: Parameter(np.full((1, 2), true), ("test",)) for name, true in scenario.true.items()}
        return Fit(values, labels=_LABELS)

    def simulate(self, scenario: Values, replicates: int, rng: np.random.Generator) -> xr.Dataset:
        true = np.array([scenario.true[name] for name in self.parameters])
        errors = rng.uniform(0.99, 1.01, (replicates, scenario.n, 2, len(true)))
        return xr.Dataset({"measurement": (("replicate", "row", "test", "parameter"), true * errors)})


@frozen(kw_only=True)
class Means(Estimator):
    """The mean of each parameter's measurements."""

    name = "means"
    designs = ("measured",)

    def supplies(self, design: Design) -> tuple[str, ...]:
        assert isinstance(design, Measured)
        return design.parameters

    def fit(self, data: xr.Dataset, context: Context) -> Fit:
        measured, rows = data["measurement"].values, data.sizes["row"]
        mean = measured.mean(axis=1)
        # Scaled residuals are a square root of the covariance of the means.
        roots = (measured.swapaxes(0, 1) - mean) / np.sqrt(rows * (rows - 1))
        positions = list(enumerate(self.supplies(context.design)))
        return Fit(
            {name: Parameter(mean[..., k], ("test",)) for k, name in positions},
            Covariance({name: roots[..., k] for k, name in positions}),
            labels=_LABELS,
        )
