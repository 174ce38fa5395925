"""The targets on reading tables, on predicting from file to file, and on predicting one row."""

from collections.abc import Iterator
from dataclasses import replace

from svmkit.benchmarks.cases import Effort
from svmkit.benchmarks.data import generated
from svmkit.benchmarks.running.files import NUMBERS, WITH_TEXT
from svmkit.benchmarks.targets import Goal, Target, default_fit

_EFFORT = Effort(time_limit=120, repeats=7, budget=3.0)
_ROW_EFFORT = Effort(time_limit=60, repeats=1000, budget=1.0)
# What pandas may take to hand over a frame's names, types and values.
_FRAME_SECONDS = 0.3e-3


def files() -> Iterator[Goal]:
    tall, wide = generated("correlated", 500_000, 20), generated("clusters", 100, 30_000)
    for data, table in ((tall, NUMBERS), (wide, NUMBERS), (tall, WITH_TEXT)):
        read = default_fit(data, table, _EFFORT, "read")
        label = "reading CSV: time over pandas'"
        yield Target(label, "cost", 2, read, (replace(read, mode="pandas reads"),))
        predict = replace(read, mode="predict file")
        label = "predict: time over pandas' reading and writing"
        yield Target(label, "cost", 2, predict, (replace(read, mode="pandas reads and writes"),))
    for table in (NUMBERS, WITH_TEXT):
        frame = default_fit(generated("correlated", 1_000, 30), table, _ROW_EFFORT, "frame row")
        label = "one row: a frame's time less 0.3 ms, over an array's"
        array = replace(frame, mode="array row")
        yield Target(label, "cost", 3, frame, (array,), grace=_FRAME_SECONDS)
