"""One binomial mixed model in four forms: bivariate, trivariate, network and HSROC."""

from dxeval_meta.mixed.bivariate import Bivariate, Trivariate
from dxeval_meta.mixed.freedom import WithinStudies
from dxeval_meta.mixed.hsroc_regression import Hsroc, RelativeDiagnosticOddsRatio
from dxeval_meta.mixed.network import Network
from dxeval_meta.mixed.ranks import Ranking, Superiority

COMPONENTS = (
    Bivariate,
    Trivariate,
    Network,
    Hsroc,
    Ranking,
    Superiority,
    RelativeDiagnosticOddsRatio,
    WithinStudies,
)

__all__ = ["COMPONENTS", "Bivariate", "Hsroc", "Network", "Ranking", "Superiority", "Trivariate"]
