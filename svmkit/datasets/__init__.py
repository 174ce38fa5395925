"""Data to try things on, and readers for the files that people have."""

from svmkit.datasets.bundled import BUNDLED as BUNDLED
from svmkit.datasets.data import Data as Data
from svmkit.datasets.loading import load as load
from svmkit.datasets.loading import read as read
from svmkit.datasets.loading import stream as stream
from svmkit.datasets.options import ReadOptions as ReadOptions
from svmkit.datasets.synthetic import correlated as correlated
from svmkit.datasets.synthetic import overlapping as overlapping
from svmkit.datasets.synthetic import separable as separable
from svmkit.datasets.synthetic import two_blobs as two_blobs
