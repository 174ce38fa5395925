"""Bundled data sets by name."""

from typing import Any


def load(name_or_path: Any) -> tuple[Any, Any]:
    import sklearn.datasets

    from svmkit.datasets import synthetic

    if name_or_path in ("two_blobs", "separable", "overlapping"):
        return getattr(synthetic, name_or_path)()
    if name_or_path in ("breast_cancer", "diabetes", "digits", "iris", "wine"):
        return getattr(sklearn.datasets, f"load_{name_or_path}")(return_X_y=True)
    return sklearn.datasets.load_svmlight_file(name_or_path)
