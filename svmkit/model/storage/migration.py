"""The document of an earlier format, as today's. Its arrays have not been read yet."""

from typing import cast

from svmkit.model.storage.document import BinaryRecord, Document, FunctionRecord
from svmkit.risk.certificate.certificate import Certificate

_EMPTY_FUNCTION = cast(FunctionRecord, dict.fromkeys(FunctionRecord.__annotations__))


def migrate(document: Document, format: int) -> None:
    """Add what each later format added."""
    if format < 2:
        _migrate_format_1(document)
    if format < 3:
        _migrate_format_2(document)


def _migrate_format_2(document: Document) -> None:
    """Format 3 says whose rules give the labels, and lets functions share their landmarks."""
    document["labelling"], document["shared"] = "svmkit", []
    for record in document["models"]:
        record["function"] = _EMPTY_FUNCTION | record["function"]


def _migrate_format_1(document: Document) -> None:
    """Format 2 adds rules, named values, probabilities, imputation and residuals."""
    document["calibration"] = document["schema"]["imputation"] = None
    if (layout := document["schema"]["layout"]) is not None and layout["kind"] == "table":
        layout["training_only"], layout["missing"] = [], []
    for record in document["models"]:
        record["rule"], record["values"] = None, []
        record.setdefault("advice", "")
        record.setdefault("solver_gap", None)
        for attempt in record["attempts"]:
            attempt.setdefault("iterations", None)
        _mark_residuals(record)


def _mark_residuals(record: BinaryRecord) -> None:
    """For a formulation with only `build`, format 1 held the worst residual as if it were a gap."""
    figures = record["certificate"]
    figures.setdefault("net_gap", 0.0)
    if "as built" in record["route"]:
        figures["residual"] = Certificate(figures["objective"], figures["bound"]).gap
