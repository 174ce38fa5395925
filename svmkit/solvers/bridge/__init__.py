"""The bridge: second-order cones on a solver that takes only QPs."""

from svmkit.solvers.bridge.bridging import Bridge as Bridge
