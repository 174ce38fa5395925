"""Fitted models."""

from svmkit.model.certificate import Certificate as Certificate
from svmkit.model.multiclass import MulticlassModel as MulticlassModel
from svmkit.model.predictor import Predictor as Predictor
from svmkit.model.scaling import Scaling as Scaling
from svmkit.model.single import Model as Model
