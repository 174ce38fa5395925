"""The optimisation problems that `svmkit.fit` takes, and the parts to compose one from.

Importing a named formulation's class here enrols it. `Formulation` explains the notation.
"""

from svmkit.conic.builder import ProblemBuilder as ProblemBuilder
from svmkit.formulations.best_subset import BestSubset as BestSubset
from svmkit.formulations.crammer_singer import CrammerSinger as CrammerSinger
from svmkit.formulations.dual import Dual as Dual
from svmkit.formulations.dwd import DWD as DWD
from svmkit.formulations.epsilon_svr import EpsilonSVR as EpsilonSVR
from svmkit.formulations.gamma_soft_margin import GammaSoftMargin as GammaSoftMargin
from svmkit.formulations.hard_margin import HardMargin as HardMargin
from svmkit.formulations.l1_soft_margin import L1SoftMargin as L1SoftMargin
from svmkit.formulations.least_squares import LeastSquares as LeastSquares
from svmkit.formulations.nu_soft_margin import NuSoftMargin as NuSoftMargin
from svmkit.formulations.nu_svr import NuSVR as NuSVR
from svmkit.formulations.one_class import OneClass as OneClass
from svmkit.formulations.ordinal import Ordinal as Ordinal
from svmkit.formulations.regularized import Regularized as Regularized
from svmkit.formulations.robust_discrimination import RobustDiscrimination as RobustDiscrimination
from svmkit.formulations.slack_lp import SlackLP as SlackLP
from svmkit.formulations.soft_margin import SoftMargin as SoftMargin
from svmkit.formulations.svdd import SVDD as SVDD
from svmkit.formulations.svm_plus import SVMPlus as SVMPlus
from svmkit.formulations.twin_svm import TwinSVM as TwinSVM
from svmkit.formulations.uncertain_soft_margin import UncertainSoftMargin as UncertainSoftMargin
from svmkit.formulations.weston_watkins import WestonWatkins as WestonWatkins
from svmkit.formulations.zero_one import ZeroOne as ZeroOne
from svmkit.risk.formulation import Composed as Composed
from svmkit.risk.formulation import Formulation as Formulation
from svmkit.risk.losses import EpsilonInsensitive as EpsilonInsensitive
from svmkit.risk.losses import Hinge as Hinge
from svmkit.risk.losses import Huber as Huber
from svmkit.risk.losses import HuberHinge as HuberHinge
from svmkit.risk.losses import Logistic as Logistic
from svmkit.risk.losses import Loss as Loss
from svmkit.risk.losses import Pinball as Pinball
from svmkit.risk.losses import Quantile as Quantile
from svmkit.risk.losses import SquaredError as SquaredError
from svmkit.risk.losses import SquaredHinge as SquaredHinge
from svmkit.risk.nonconvex_losses import Concave as Concave
from svmkit.risk.nonconvex_losses import Rescaled as Rescaled
from svmkit.risk.nonconvex_losses import Smooth as Smooth
from svmkit.risk.nonconvex_losses import Truncated as Truncated
from svmkit.risk.nonconvex_penalties import MCP as MCP
from svmkit.risk.nonconvex_penalties import SCAD as SCAD
from svmkit.risk.objective import Parts as Parts
from svmkit.risk.parts.constraints import Bounds as Bounds
from svmkit.risk.parts.constraints import Constraint as Constraint
from svmkit.risk.parts.constraints import LinearConstraint as LinearConstraint
from svmkit.risk.parts.group_lasso import GroupLasso as GroupLasso
from svmkit.risk.parts.ramps import Ramp as Ramp
from svmkit.risk.penalties import ElasticNet as ElasticNet
from svmkit.risk.penalties import L1Norm as L1Norm
from svmkit.risk.penalties import L2Norm as L2Norm
from svmkit.risk.penalties import Penalty as Penalty
from svmkit.risk.penalties import SquaredL2Norm as SquaredL2Norm

_STANDARD = ("hard-margin", "max-t", "slack-lp", "gamma-soft-margin", "soft-margin")


def formulation_classes() -> dict[str, type[Formulation]]:
    """List the formulations by the names that the command line and `compare` use.

    Returns:
        A dict from each name to its class.

    Examples:
        >>> from svmkit.formulations import formulation_classes
        >>> formulation_classes()["soft-margin"](C=10)
        SoftMargin(C=10)
    """
    return {
        item.name: item
        for item in list(globals().values())
        if isinstance(item, type) and issubclass(item, Formulation) and item.name
    }


def standard_formulations() -> list[Formulation]:
    """Make the five formulations that `compare` runs by default.

    Returns:
        A new list of them, each with its default parameters.

    Examples:
        >>> from svmkit.formulations import standard_formulations
        >>> [each.name for each in standard_formulations()]
        ['hard-margin', 'max-t', 'slack-lp', 'gamma-soft-margin', 'soft-margin']
    """
    return [formulation_classes()[name]() for name in _STANDARD]
