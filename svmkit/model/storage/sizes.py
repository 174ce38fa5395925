"""Whether the sizes that a model file declares fit each other, judged before any array is read.

An honest array may be all zeros, so how well it packs says little. What counts is whether the rest
of the model calls for an array of its shape.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

from svmkit.base.memory import require_memory
from svmkit.data.given.features import BYTES_PER_FEATURE
from svmkit.model.calibration import choose_method
from svmkit.model.scheme import SCHEMES, Scheme
from svmkit.model.storage.archive import MORE_MEMORY, StoredArray, StoredMatrix, bound_unpacked_size
from svmkit.model.storage.document import (
    BinaryRecord,
    Document,
    FunctionRecord,
    RowsRecord,
    resolve_functions,
)

# Rows of a class with no weight are in no pair. There may be this many for each row that is.
_MOST_ABSENT_ROWS = 1000


def check_sizes(record: Document, arrays: list[StoredArray]) -> None:
    """Raise `ValueError` for sizes that disagree, and `TooLargeError` if they exceed memory."""
    d = record["schema"]["n_features"]
    scaling = record["schema"]["scaling"]
    parts, functions = record["models"], resolve_functions(record)
    _check_counts(record)
    needed: set[StoredArray] = set()
    if scaling is not None:
        for name in ("shift", "spread"):
            needed.update(_check_shape(scaling, name, (_count_columns(scaling, d),)))
    if (imputation := record["schema"]["imputation"]) is not None:
        needed.update(_check_shape(imputation, "values", (d,)))
    needed.update(_check_calibration(record))
    d = _count_columns(record["schema"], d)
    for part, function in zip(parts, functions, strict=True):
        needed.update(_check_rows(part["rows"]), _check_function(part, function, d))
    needed.update(_check_landmarks(functions, d))
    needed.update(_find_constraint_arrays(record, d))
    _check_spare([array for array in arrays if array not in needed])
    n = _count_training_rows([part["rows"] for part in parts])

    # Numbers of any type may become float64, and each pair holds a copy of its two labels.
    size = sum(max(array.nbytes, 8 * array.size) for array in arrays)
    if isinstance(record["classes"], StoredArray):
        size += 2 * len(parts) * record["classes"].dtype.itemsize
    require_memory(size, "This model file", MORE_MEMORY)
    # Sparse landmarks meet new rows entry by entry, however many columns they have.
    if not all(f["kernel"] and isinstance(f["landmarks"], StoredMatrix) for f in functions):
        require_memory(BYTES_PER_FEATURE * d, f"A model of {d:,} features", MORE_MEMORY)
    require_memory(8 * n, f"A model with values for {n:,} training rows", MORE_MEMORY)


def _count_columns(record: Mapping[str, object], d: int) -> int:
    """All d, or those that the record lists and one for the rest."""
    return _get_shape(record["used_columns"])[0] + 1 if "used_columns" in record else d


def _get_shape(value: object) -> tuple[int, ...]:
    if isinstance(value, StoredArray | StoredMatrix):
        return value.shape
    return (len(value),) if isinstance(value, list) else ()


def _find_arrays(value: object) -> Iterator[StoredArray]:
    match value:
        case StoredArray():
            yield value
        case StoredMatrix():
            yield from (value.data, value.indices, value.indptr)
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _find_arrays(item)


def _check_shape(
    record: Mapping[str, object], name: str, shape: tuple[int, ...]
) -> list[StoredArray]:
    """The arrays of an entry, which must be null or numbers of this shape."""
    value = record[name]
    if value is None:
        return []
    arrays = list(_find_arrays(value))
    if _get_shape(value) != shape:
        raise ValueError(
            f"{name} has the shape {_get_shape(value)}, where the rest calls for {shape}"
        )
    if isinstance(value, list) or any(array.dtype.kind not in "biuf" for array in arrays):
        raise ValueError(f"{name} is not an array of numbers")
    return arrays


def _read_scheme(record: Document, n_classes: int) -> Scheme | None:
    return None if (name := record["multiclass"]) is None else SCHEMES[name](n_classes)


def _check_counts(record: Document) -> None:
    classes, count = record["classes"], len(record["models"])
    (k,) = (2,) if classes is None else _get_shape(classes)
    scheme = _read_scheme(record, k)
    expected = scheme.n_splits if scheme else 1
    # Only a rule scores more than two classes with one model.
    is_joint = scheme is None and count == 1 and record["models"][0]["rule"] is not None
    if count != expected or k < 2 or (not is_joint and (k == 2) != (scheme is None)):
        raise ValueError(f"{k:,} classes do not fit {count:,} binary models")


def _check_calibration(record: Document) -> Iterator[StoredArray]:
    if (calibration := record["calibration"]) is None:
        return
    (k,) = _get_shape(record["classes"])
    method = choose_method(_read_scheme(record, k), k)
    count = k if method == "softmax" else len(record["models"])
    if calibration["method"] != method or record["formulation"]["task"] != "classification":
        raise ValueError("the calibration is for another kind of model")
    for name in ("slopes", "intercepts"):
        yield from _check_shape(calibration, name, (count,))


def _count_rows(rows: RowsRecord) -> int:
    """How many rows have values; 0 if the model keeps none."""
    columns = (rows["index"], rows["is_support"], rows["slack"], rows["alpha"])
    return next((_get_shape(column)[0] for column in columns if column is not None), 0)


def _check_rows(rows: RowsRecord) -> Iterator[StoredArray]:
    for name in ("alpha", "slack", "is_support", "index"):
        yield from _check_shape(rows, name, (_count_rows(rows),))


def _check_function(part: BinaryRecord, function: FunctionRecord, d: int) -> Iterator[StoredArray]:
    yield from _check_shape(function, "centre", (d,))
    # Under a rule the function may have several columns, each with its offset.
    columns = _get_shape(function["offset"])[:1] if part["rule"] else ()
    if function["landmarks"] is None:
        yield from _check_shape(function, "w", (d, *columns))
        return
    count = _get_shape(function["coefficients"])[0]
    # The landmarks of a low-rank kernel come from all classes, not only from those of a pair.
    n = _count_rows(part["rows"])
    if (n and max(n, part["rows"]["n"]) < count) or (_has_row_numbers(function) and d < count):
        raise ValueError(f"{count:,} landmarks are more than the training rows")
    yield from _check_shape(function, "coefficients", (count, *columns))
    yield from _check_shape(function, "places", (count,))


def _has_row_numbers(function: FunctionRecord) -> bool:
    """A precomputed kernel's landmarks are row numbers, and it has a feature for each row."""
    return len(_get_shape(function["landmarks"])) == 1


def _check_landmarks(functions: list[FunctionRecord], d: int) -> Iterator[StoredArray]:
    """Functions that share landmarks have at least one coefficient for each, between them."""
    functions, uses = [f for f in functions if f["landmarks"] is not None], Counter[int]()
    for function in functions:
        uses[id(function["landmarks"])] += _get_shape(function["coefficients"])[0]
    for function in functions:
        count = _get_shape(function["coefficients"])[0]
        if function["places"] is not None:
            count = min(_get_shape(function["landmarks"])[0], uses[id(function["landmarks"])])
        shape = (count,) if _has_row_numbers(function) else (count, d)
        yield from _check_shape(function, "landmarks", shape)


def _find_constraint_arrays(record: Document, d: int) -> list[StoredArray]:
    """The bounds and matrices of constraints, and their multipliers, where the shapes agree."""
    stated = list(_find_arrays(record["formulation"]))
    multipliers = list(_find_arrays([part["multipliers"] for part in record["models"]]))
    matrices = {(*array.shape, d) for array in multipliers} & {array.shape for array in stated}
    shapes = {(d,), *matrices, *(shape[:1] for shape in matrices)}
    return [a for a in stated + multipliers if a.shape in shapes and a.dtype.kind in "biuf"]


def _check_spare(arrays: list[StoredArray]) -> None:
    """Arrays whose size nothing else fixes, such as labels, must not be mere filling."""
    size = sum(max(array.nbytes, array.size) for array in arrays)
    if size > bound_unpacked_size(sum(array.packed_size for array in arrays)):
        raise ValueError(f"it would unpack {size:,} bytes that the model does not call for")


def _count_training_rows(parts: list[RowsRecord]) -> int:
    """The number of rows over which the models of pairs spread their values."""
    n, present = parts[0]["n"], sum(map(_count_rows, parts))
    if parts[0]["index"] is None:
        is_sound = n in (0, _count_rows(parts[0]))
    else:
        # One pair that was saved by itself may be any small part of the rows.
        is_sound = len(parts) == 1 or n <= bound_unpacked_size(0) + _MOST_ABSENT_ROWS * present
    if not (is_sound and all(rows["n"] == n for rows in parts)):
        claimed = max(rows["n"] for rows in parts)
        raise ValueError(f"n is {claimed:,}, but there are values for {present:,} rows")
    return int(n)
