"""A strict reader of the Conic Benchmark Format, which shares no code with svmkit.

A file states: optimise cᵀx + constant, with x in the cones of VAR and Ax + b in those of CON.
Each matrix Σ xⱼHⱼ + D of PSDCON is positive semidefinite.
"""

import re
from dataclasses import dataclass, field

import clarabel
import numpy as np
import scipy.sparse as sp

LONGEST_LINE = 509
# The file's format comes first, then the problem's structure, then its data.
GROUPS = {"VER": 0, "POWCONES": 1, "OBJSENSE": 1, "VAR": 1, "PSDCON": 1, "CON": 1}
GROUPS |= dict.fromkeys(["OBJACOORD", "OBJBCOORD", "ACOORD", "BCOORD", "HCOORD", "DCOORD"], 2)
SINCE_VERSION = {"EXP": 2, "POW": 3}
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass
class Instance:
    version: int = 0
    sense: str = ""
    variable_cones: list = field(default_factory=list)
    row_cones: list = field(default_factory=list)
    exponents: list = field(default_factory=list)
    orders: list = field(default_factory=list)
    H: dict = field(default_factory=dict)
    D: dict = field(default_factory=dict)
    c: np.ndarray = None
    constant: float = 0.0
    A: sp.csr_array = None
    b: np.ndarray = None
    comments: list = field(default_factory=list)


def read_cbf(path):
    lines = path.read_bytes().decode("ascii").split("\n")
    assert max(map(len, lines)) <= LONGEST_LINE
    lines, instance, seen, entries = iter(lines), Instance(), [], {}
    # Comments and empty lines may stand between items, and never inside one.
    for line in lines:
        if line.startswith("#"):
            instance.comments.append(line)
        elif keyword := line.strip():
            assert keyword not in seen
            seen.append(keyword)
            _read_item(keyword, lines, instance, entries)
    assert seen[0] == "VER"
    assert seen == sorted(seen, key=GROUPS.__getitem__)
    assert instance.sense in ("MIN", "MAX")
    n, m = (sum(size for _, size in c) for c in (instance.variable_cones, instance.row_cones))
    instance.c = _assemble(entries.get("OBJACOORD", {}), (n,)).toarray()
    instance.A = _assemble(entries.get("ACOORD", {}), (m, n)).tocsr()
    instance.b = _assemble(entries.get("BCOORD", {}), (m,)).toarray()
    instance.H, instance.D = entries.get("HCOORD", {}), entries.get("DCOORD", {})
    assert all(instance.orders[at[0]] > at[-2] >= at[-1] for at in [*instance.H, *instance.D])
    return instance


def _read_item(keyword, lines, instance, entries):
    header = next(lines).split()
    match keyword, header:
        case "VER", [version]:
            instance.version = int(version)
        case "OBJSENSE", [sense]:
            instance.sense = sense
        case "OBJBCOORD", [constant]:
            instance.constant = _read_number(constant)
        case "PSDCON", [count]:
            instance.orders = [int(next(lines)) for _ in range(int(count))]
        case "POWCONES", [count, total]:
            for _ in range(int(count)):
                length = int(next(lines))
                instance.exponents.append([_read_number(next(lines)) for _ in range(length)])
            assert sum(map(len, instance.exponents)) == int(total)
        case (("VAR" | "CON"), [total, count]):
            cones = instance.variable_cones if keyword == "VAR" else instance.row_cones
            for _ in range(int(count)):
                name, size = next(lines).split()
                assert int(size) >= {"Q": 2, "QR": 3}.get(name, 1)
                assert instance.version >= SINCE_VERSION.get(name.split(":")[-1], 1)
                cones.append((name, int(size)))
            assert sum(size for _, size in cones) == int(total)
        case (("OBJACOORD" | "ACOORD" | "BCOORD" | "HCOORD" | "DCOORD"), [count]):
            body = (next(lines).split() for _ in range(int(count)))
            entries[keyword] = {tuple(map(int, at)): _read_number(value) for *at, value in body}
            assert len(entries[keyword]) == int(count), "A place is given twice."
        case _:
            raise AssertionError(f"Unknown item {keyword} {header}")


def _read_number(text):
    assert NUMBER.fullmatch(text)
    return float(text)


def _assemble(entries, shape):
    places = np.array(list(entries), dtype=int).reshape(-1, len(shape))
    return sp.coo_array((list(entries.values()), tuple(places.T)), shape=shape, dtype=float)


def solve_cbf(instance):
    """Clarabel's status, the objective and x."""
    n = len(instance.c)
    cones, maps = [], []
    for name, size in instance.variable_cones + instance.row_cones:
        cone, to_clarabel = _translate_cone(name, size, instance.exponents)
        cones += [cone] if cone else []
        maps.append(sp.coo_array(to_clarabel))
    T = sp.block_diag(maps, format="csr")
    A = T @ sp.vstack([sp.eye_array(n), instance.A])
    b = T @ np.concatenate([np.zeros(n), instance.b])
    for number, order in enumerate(instance.orders):
        G, h = _pack_matrix(instance, number, order)
        A, b = sp.vstack([A, sp.csr_array(G)]), np.concatenate([b, h])
        cones.append(clarabel.PSDTriangleConeT(order))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    cost = instance.c if instance.sense == "MIN" else -instance.c
    solver = clarabel.DefaultSolver(sp.csc_array((n, n)), cost, -A.tocsc(), b, cones, settings)
    answer = solver.solve()
    return str(answer.status), instance.c @ answer.x + instance.constant, np.array(answer.x)


def _pack_matrix(instance, number, order):
    """One matrix inequality in Clarabel's rows."""
    rows = np.zeros((order * (order + 1) // 2, len(instance.c) + 1))
    constants = {(k, -1, i, j): value for (k, i, j), value in instance.D.items()}
    for (k, variable, i, j), value in (instance.H | constants).items():
        if k == number:
            rows[i * (i + 1) // 2 + j, variable] = value * (1 if i == j else np.sqrt(2))
    return rows[:, :-1], rows[:, -1]


def _translate_cone(name, size, exponents):
    """Clarabel's cone, and the linear map that takes CBF's cone to it."""
    same = sp.eye_array(size)
    match name.split(":"):
        case ["F"]:
            return None, np.empty((0, size))
        case ["L="]:
            return clarabel.ZeroConeT(size), same
        case ["L+"]:
            return clarabel.NonnegativeConeT(size), same
        case ["L-"]:
            return clarabel.NonnegativeConeT(size), -same
        case ["Q"]:
            return clarabel.SecondOrderConeT(size), same
        case ["QR"]:
            # 2pq ≥ ‖x‖² with p, q ≥ 0.
            turn = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
            return clarabel.SecondOrderConeT(size), sp.block_diag([turn, sp.eye_array(size - 2)])
        case ["EXP"]:
            # t ≥ s exp(r / s) for (t, s, r).
            return clarabel.ExponentialConeT(), np.eye(3)[::-1]
        case [number, "POW"]:
            first, second = exponents[int(number.removeprefix("@"))]
            return clarabel.PowerConeT(first / (first + second)), same
    raise AssertionError(f"Unknown cone {name}")
