"""Fitted models."""

from svmkit.model.inputs.scaler import Scaling as Scaling
from svmkit.model.multiclass import FittedModel as FittedModel
from svmkit.model.multiclass import MulticlassModel as MulticlassModel
from svmkit.model.predictor import Predictor as Predictor
from svmkit.model.single import Model as Model
from svmkit.risk.certificate.certificate import Certificate as Certificate
