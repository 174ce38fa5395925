"""The certificate of a structured problem: a feasible point, and a bound by weak duality."""

from svmkit.risk.certificate.certificate import Certificate as Certificate
from svmkit.risk.certificate.gap import DualityGap as DualityGap
from svmkit.risk.certificate.gap import RiskCandidate as RiskCandidate
from svmkit.risk.certificate.gap import certify as certify
