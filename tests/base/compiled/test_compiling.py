"""Compiling is cached, announced on a terminal, and gives way to a deadline."""

import os
import subprocess
import sys

import pytest

from svmkit.base.parallel.threads import thread_map

# Only svmkit's own functions are announced and held to the deadline, so this poses as one.
LOOPS = """
__name__ = "svmkit.base.compiled.compiling"
from svmkit.base.compiled.compiling import compiled

@compiled
def double(x):
    return 2 * x
"""
ON_A_TERMINAL = "import sys; sys.stderr.isatty = lambda: True\nimport loops; print(loops.double(2))"
IN_A_HURRY = """
import loops
from svmkit.base.compiled.compiling import NotCompiled, optional_compiling
from svmkit.base.deadline import Deadline

for is_optional in (True, False, True):
    try:
        with Deadline(9).enforced(), optional_compiling(is_optional):
            print(loops.double(2))
    except NotCompiled:
        print("skipped")
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "loops.py").write_text(LOOPS)
    path = os.pathsep.join([str(tmp_path), *map(os.path.abspath, sys.path)])

    def run(program, **variables):
        environment = {**os.environ, "PYTHONPATH": path, "NUMBA_CACHE_DIR": "", **variables}
        command = [sys.executable, "-c", program]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    return run


def test_with_a_read_only_source_it_compiles_once_and_says_so(run, tmp_path):
    # A file in the folder's place stops even the superuser.
    (tmp_path / "__pycache__").touch()
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    first, second = run(ON_A_TERMINAL, **home), run(ON_A_TERMINAL, **home)
    assert first.stdout == second.stdout == "4\n"
    assert "compiling" in first.stderr
    assert not second.stderr


def test_cached_code_runs_without_loading_the_compiler(run):
    program = "import loops, sys; print(loops.double(2), 'numba.np.arraymath' in sys.modules)"
    assert [run(program).stdout for _ in range(2)] == ["4 True\n", "4 False\n"]


COLD_FIT = """
import svmkit
from svmkit.base import deadline
from svmkit.formulations import SoftMargin
from svmkit.solvers.whole import Whole

X, y = svmkit.datasets.two_blobs()
print(svmkit.fit(SoftMargin(), X, y, time_limit=5).backend)

def run_out(solver, problem, context, start=None):
    context.deadline._end = 0
    raise deadline.OutOfTime

Whole.solve = run_out
try:
    svmkit.fit(SoftMargin(), X, y, time_limit=5)
except svmkit.NotCertifiedError as error:
    print(error)
"""


def test_a_short_limit_compiles_nothing_and_its_error_says_how_to(run, tmp_path):
    backend, error = run(COLD_FIT, NUMBA_CACHE_DIR=str(tmp_path / "cold")).stdout.splitlines()
    assert backend.startswith("qpsolvers")
    assert "is not compiled yet. Run the same fit once with no limit" in error
    assert not list((tmp_path / "cold").rglob("*.nbc"))


def test_with_nowhere_to_write_it_compiles_unless_that_is_optional_and_time_is_short(run, tmp_path):
    (blocked := tmp_path / "__pycache__").touch()
    result = run(IN_A_HURRY, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert result.stdout.split() == ["skipped", "4", "4"]
    assert not result.stderr


def test_a_damaged_file_is_compiled_again_and_replaced(run, tmp_path):
    program = """if True:
        import importlib, pathlib, loops

        def double():
            function = importlib.reload(loops).double
            print(function(2), "cached" if function.stats.cache_hits else "compiled")

        double()
        (file,) = pathlib.Path(loops.__file__).parent.glob("__pycache__/*.nb?")
        whole = file.read_bytes()
        for content in (b"", whole[:100], whole[:500] + bytes(500) + whole[1000:], whole):
            file.write_bytes(content)
            double()
        file.write_bytes(b"")
        double()
        double()
    """
    expected = 4 * ["4 compiled"] + ["4 cached", "4 compiled", "4 cached"]
    assert run(program).stdout.splitlines() == expected


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_cache_that_cannot_be_written_in_full_is_left_out(run, tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    result = run(f"import loops; {limit}; print(loops.double(2))", PYTHONDONTWRITEBYTECODE="1")
    assert result.stdout == "4\n"
    assert not list((tmp_path / "__pycache__").iterdir())


def test_a_change_to_a_file_that_is_only_imported_is_noticed(run, tmp_path):
    (tmp_path / "middle.py").write_text("from svmkit.factor import FACTOR")
    loops = "from svmkit.middle import FACTOR" + LOOPS.replace("2 * x", "FACTOR * x")
    (tmp_path / "loops.py").write_text(loops)
    program = f"import svmkit; svmkit.__path__.append({str(tmp_path)!r}); import loops"
    for factor in (2, 30):
        (tmp_path / "factor.py").write_text(f"FACTOR = {factor}")
        assert run(f"{program}; print(loops.double(1))").stdout == f"{factor}\n"


def test_threads_may_ask_for_threads():
    assert thread_map(lambda k: sum(thread_map(abs, range(k))), range(200))[-1] == 199 * 99
