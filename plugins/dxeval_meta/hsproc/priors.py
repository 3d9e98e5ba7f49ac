"""Priors of the HSPROC model. The defaults are those of Yue (2017), section 1.4.1."""

from attrs import field, frozen

from dxeval.mcmc import Exponential, Gamma, HalfCauchy, HalfNormal, LogNormal, Normal, PositivePrior, Uniform

# A prior that gives no `type` in a spec is the first of its union.
ShapePrior = Exponential | Gamma | LogNormal | Uniform | HalfNormal | HalfCauchy


@frozen(kw_only=True)
class Priors:
    """The priors, under the names of their parameters.

    Parameters
    ----------
    theta, mu_alpha, logit_prevalence
        Of the mean threshold Θ, accuracy μ_α and logit prevalence Π, at the covariates' means.
    beta
        Of the shape β.
    sigma_theta, sigma_alpha, sigma_prevalence
        Of the standard deviations between studies.
    gamma
        Of every covariate's coefficient, for each unit of the covariate. By default it is normal with SD 100
        for each standard deviation of the covariate, so that units do not matter.
    """

    theta: Normal = field(factory=Normal)
    mu_alpha: Normal = field(factory=Normal)
    logit_prevalence: Normal = field(factory=Normal)
    beta: ShapePrior = field(factory=Exponential)
    sigma_theta: PositivePrior = field(factory=Uniform)
    sigma_alpha: PositivePrior = field(factory=Uniform)
    sigma_prevalence: PositivePrior = field(factory=Uniform)
    gamma: Normal | None = None
