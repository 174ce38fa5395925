"""Whether the features of a low-rank kernel are held in memory."""

from svmkit.data.dataset import TrainingSet
from svmkit.fitting.options import Options
from svmkit.fitting.planner.linear import MOST_REDUCED_FEATURES
from svmkit.kernels.low_rank import draws_landmarks
from svmkit.risk.formulation import Composed
from svmkit.solvers.reduction.on_bands import takes_ramps

MOST_HELD_FEATURES = 2**26
"""So many values take half a gigabyte. Holding them is quicker than computing them in each pass."""


def streams_features(formulation: Composed, training_set: TrainingSet, options: Options) -> bool:
    """Whether they are many, and row reduction can run, which only makes passes over them."""
    kernel = formulation.kernel
    if not draws_landmarks(kernel) or kernel.n_landmarks > MOST_REDUCED_FEATURES:
        return False
    if training_set.data.n * kernel.n_landmarks <= MOST_HELD_FEATURES:
        return False
    if options.raw or formulation.solves_dual or not (options.reduce and options.backend.kinds):
        return False
    risk = formulation.compose(kernel.n_landmarks, training_set.totals)
    return risk.is_smooth or takes_ramps(risk)
