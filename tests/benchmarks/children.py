"""What child processes run. Each would take seconds to import a file of tests."""

import os
import time
from dataclasses import replace

import numpy as np

import svmkit
from svmkit.backends import Clarabel
from svmkit.benchmarks.cases import Measurement
from svmkit.benchmarks.running.environment import list_avx512_features
from svmkit.benchmarks.running.isolation import read_resident_bytes


class Crashing(Clarabel):
    name = "crashing"

    def run(self, problem, settings, deadline):
        os._exit(7)


class Hanging(Clarabel):
    name = "hanging"

    def run(self, problem, settings, deadline):
        time.sleep(600)


class Boastful(Clarabel):
    """Stops after two steps and calls that optimal."""

    name = "_<b>$\\boast$"

    def run(self, problem, settings, deadline):
        result = super().run(problem, {"max_iter": 2}, deadline)
        return replace(result, status=svmkit.Status.OPTIMAL)


def hoard(size, seconds, allow):
    held = np.ones(size // 8)
    time.sleep(seconds)
    return Measurement("ok", data_bytes=held.nbytes)


def footprint(allow):
    return Measurement("ok", peak_bytes=read_resident_bytes())


def count_avx512_features(allow):
    return Measurement("ok", features=len(list_avx512_features()))
