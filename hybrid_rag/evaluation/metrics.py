"""Each query's metrics, from trec_eval."""

from collections.abc import Iterable, Mapping, Sequence

from hybrid_rag.errors import InputError
from hybrid_rag.evaluation.judgments import Judgments

LABELS = {"top1": "Top-1", "mrr": "MRR@{}", "recall": "Recall@{}", "ndcg": "nDCG@{}"}


def known(metric: str) -> str:
    if not isinstance(metric, str) or metric not in LABELS:
        raise InputError(f"metric must be one of {', '.join(LABELS)}; not {metric!r}.")
    return metric


def label(metric: str, k: int) -> str:
    return LABELS[metric].format(k)


def measure(
    judgments: Judgments, run: Mapping[str, Sequence[str]], k: int
) -> dict[str, dict[str, float]]:
    """By metric, then by query id. `run` has each query's ids, best first; none scores 0."""
    import pytrec_eval

    # trec_eval reads C strings and re-sorts ties, so it gets numbers for ids, and ranks for scores.
    qrels, scores = {}, {}
    for place, query in enumerate(judgments.queries):
        grades, found = judgments.qrels[query], run[query][:k]
        names = _numbered([*grades, *found])
        qrels[str(place)] = {names[id]: max(grade, 0) for id, grade in grades.items()}
        if found:
            scores[str(place)] = {names[id]: -float(rank) for rank, id in enumerate(found)}
    measures = {
        "top1": "success_1",
        "mrr": "recip_rank",
        "recall": f"recall_{k}",
        "ndcg": f"ndcg_cut_{k}",
    }
    values = pytrec_eval.RelevanceEvaluator(qrels, measures.values()).evaluate(scores)
    return {
        metric: {
            query: values.get(str(place), {}).get(name, 0.0)
            for place, query in enumerate(judgments.queries)
        }
        for metric, name in measures.items()
    }


def _numbered(ids: Iterable[str]) -> dict[str, str]:
    return {id: str(number) for number, id in enumerate(ids)}
