"""What went wrong in a study's jobs, said once for all those in which it did."""

from collections import Counter

import pandas as pd

from svmkit.base.wording import count_noun


def summarise_failures(frame: pd.DataFrame) -> list[str]:
    failed = frame[frame["score"].isna()].groupby(["dataset", "method"], sort=False)
    return [
        f"{method} failed on {count_noun(len(folds), 'fold')} of {dataset}, and ranks last "
        f"there. {folds['note'].iloc[0]}"
        for (dataset, method), folds in failed
    ]


def summarise_undefined(frame: pd.DataFrame, column: str, name: str) -> str:
    """Of a further score, in the jobs that did not fail."""
    if (lacking := frame[frame["score"].notna() & frame[column].isna()]).empty:
        return ""
    return f"There is no {name} in {_describe_jobs(lacking, frame)}. {lacking['note'].iloc[0]}"


def summarise_edges(frame: pd.DataFrame) -> str:
    # Only svmkit's own searches know their edges.
    searches = frame[frame["edges"].notna()] if "edges" in frame else None
    if searches is None or (ended := searches[searches["edges"] != ""]).empty:
        return ""
    methods = []
    for method, edges in ended.groupby("method", sort=False)["edges"]:
        counts = Counter(edges.str.split(", ").explode()).most_common()
        methods.append(f"{method} chose " + ", ".join(f"the {edge} in {n}" for edge, n in counts))
    return (
        f"{len(ended):,} of {len(searches):,} searches ended on the edge of their grid: "
        f"{'; '.join(methods)}. A wider grid may score higher."
    )


def summarise_warnings(frame: pd.DataFrame) -> list[str]:
    """A sentence for each kind of warning."""
    if "warnings" not in frame:
        return []
    said: dict[str, dict[int, str]] = {}
    for k, lines in enumerate(frame["warnings"]):
        for kind, _, text in (line.partition(": ") for line in lines.splitlines()):
            said.setdefault(kind, {})[k] = text
    return [
        f"{kind} in {_describe_jobs(frame.iloc[list(texts)], frame)}: {texts[min(texts)]}"
        for kind, texts in said.items()
    ]


def _describe_jobs(some: pd.DataFrame, frame: pd.DataFrame) -> str:
    example = f"{some['method'].iloc[0]} on {some['dataset'].iloc[0]}"
    return f"{len(some):,} of {count_noun(len(frame), 'job')}, such as {example}"
