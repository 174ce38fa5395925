"""svmkit's own compiled solver. Importing this does not import Numba; running a method does."""

from svmkit.backends.coordinate.backend import Coordinate as Coordinate
