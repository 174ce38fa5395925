"""A fit on a local Dask cluster, on data that its workers cannot hold.

X lies on disk in chunks. The function that reads a chunk keeps the tally, so the number of passes
does not rest on svmkit's word.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import svmkit
from svmkit.base.types import Array
from svmkit.benchmarks.cases import TOLERANCE, Case, Measurement
from svmkit.benchmarks.data import DataSet
from svmkit.benchmarks.objectives import WORKLOADS, C, hinge
from svmkit.benchmarks.running.grading import with_attempts
from svmkit.benchmarks.running.isolation import CHORE_SECONDS, Allow, read_peak_bytes

WORKERS, WORKER_BYTES = 2, 1_500_000_000
_CHUNK_ROWS, _FEWEST_CHUNKS = 200_000, 4


def prepare(data: DataSet, folder: Path, allow: Allow) -> Measurement:
    """The correlated recipe a chunk at a time, with one direction and one mixing for them all."""
    d, rng = data.shape[1], np.random.default_rng(0)
    direction = rng.standard_normal(d)
    direction /= np.linalg.norm(direction)
    left, right = (np.linalg.qr(rng.standard_normal((d, d)))[0] for _ in range(2))
    mixing = left * np.logspace(0, -1, d) @ right
    folder.mkdir()
    for k, n in enumerate(_list_chunk_sizes(data)):
        y = np.where(rng.random(n) < 0.4, 1.0, -1.0)
        np.save(
            folder / f"X{k}.npy", (rng.standard_normal((n, d)) + np.outer(y, direction)) @ mixing
        )
        np.save(folder / f"y{k}.npy", y)
    return Measurement("ok")


def measure(case: Case, folder: Path, allow: Allow) -> Measurement:
    from distributed import Client, LocalCluster

    (n, d), sizes = case.data.shape, _list_chunk_sizes(case.data)
    formulation, tally = WORKLOADS[case.formulation].formulation, folder / "reads"
    X, y = make_lazy_arrays(case.data, folder)
    with (
        LocalCluster(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves its health pages even without a dashboard.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(folder),
        ) as cluster,
        # Results that came through the scheduler, which shares this process, would count twice.
        Client(cluster, direct_to_workers=True),
    ):
        allow("warming up", CHORE_SECONDS)
        svmkit.fit(formulation, X[: sum(sizes[:2])], y[: sum(sizes[:2])], progress=False)
        tally.write_bytes(b"")
        allow("fitting", case.effort.time_limit)
        with counting_received_bytes() as received:
            start = time.perf_counter()
            model = svmkit.fit(formulation, X, y, tol=TOLERANCE, progress=False)
            seconds = time.perf_counter() - start
        peak, passes = read_peak_bytes(), tally.stat().st_size / len(sizes)
        allow("scoring", CHORE_SECONDS)
    loss = sum(
        hinge(np.load(folder / f"X{k}.npy") @ model.w + model.b, np.load(folder / f"y{k}.npy"))
        for k in range(len(sizes))
    )
    result = Measurement(
        "ok",
        rows=n,
        features=d,
        runs=1,
        seconds=seconds,
        objective=model.w @ model.w / 2 + C * loss,
        data_bytes=8 * n * d,
        peak_bytes=peak,
        passes=passes,
        client_bytes=sum(received),
    )
    return with_attempts(result, model)


def make_lazy_arrays(data: DataSet, folder: Path) -> tuple[Any, Any]:
    import dask.array as da
    from dask.delayed import delayed

    X, y = [], []
    for k, n in enumerate(_list_chunk_sizes(data)):
        X.append(da.from_delayed(delayed(_read)(folder, k), (n, data.shape[1]), float))
        y.append(da.from_delayed(delayed(np.load)(folder / f"y{k}.npy"), (n,), float))
    return da.concatenate(X), da.concatenate(y)


@contextmanager
def counting_received_bytes() -> Iterator[list[int]]:
    """The size of each message that this process receives, the scheduler's included."""
    from distributed.comm import tcp

    sizes: list[int] = []
    decode = tcp.from_frames

    async def counting(frames: list[Any], **options: Any) -> Any:
        sizes.append(sum(memoryview(frame).nbytes for frame in frames))
        return await decode(frames, **options)

    with patch.object(tcp, "from_frames", counting):
        yield sizes


def _read(folder: Path, k: int) -> Array:
    # Appends are atomic, so the workers can share one tally.
    with (folder / "reads").open("ab") as tally:
        tally.write(b".")
    return np.asarray(np.load(folder / f"X{k}.npy"))


def _list_chunk_sizes(data: DataSet) -> list[int]:
    n = data.shape[0]
    step = min(_CHUNK_ROWS, n // _FEWEST_CHUNKS)
    return [min(step, n - start) for start in range(0, n, step)]
