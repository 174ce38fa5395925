"""Pictures of models, problems and studies. Each function takes `ax=` and returns its axes.

They need matplotlib, and raise `ModuleNotFoundError` without it.
"""

from svmkit.plots.decision import boundary as boundary
from svmkit.plots.decision import margins as margins
from svmkit.plots.decision import side_by_side as side_by_side
from svmkit.plots.geometry import not_separable as not_separable
from svmkit.plots.geometry import problem as problem
from svmkit.plots.grids import tuning as tuning
from svmkit.plots.many_fits import comparison as comparison
from svmkit.plots.many_fits import path as path
from svmkit.plots.many_fits import studies as studies
from svmkit.plots.ranks import critical_difference as critical_difference
