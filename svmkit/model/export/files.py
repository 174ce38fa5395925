"""Writing a model in another program's format."""

from pathlib import Path

from svmkit.base.atomic import FilePath, open_atomically
from svmkit.base.errors import DataError
from svmkit.model.functions import LinearFunction


def export_model(model: object, path: FilePath, format: str) -> tuple[Path, ...]:
    """Write the model, and return the files written."""
    function = getattr(model, "function", None)
    is_plain = getattr(model, "task", "") == "regression" and not getattr(model, "rule", None)
    if format != "liblinear" or not is_plain or not isinstance(function, LinearFunction):
        raise DataError('Only linear regression can be exported, with format="liblinear".')
    header = ["solver_type L2R_L1LOSS_SVR_DUAL", "nr_class 2", f"nr_feature {len(function.w)}"]
    lines = [*header, "bias 1", "w", *map(repr, function.w.tolist()), repr(function.b), ""]
    with open_atomically(path) as stream:
        stream.write("\n".join(lines).encode())
    return (Path(path),)
