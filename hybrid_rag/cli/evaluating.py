"""`eval` and `tune`: how well an index answers judged queries."""

from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hybrid_rag.cli import conditions, terminal
from hybrid_rag.cli.opening import open_existing
from hybrid_rag.cli.options import AsJson, Encoding, Filters, IndexFolder, Rerank, Reranker
from hybrid_rag.errors import InputError
from hybrid_rag.index import HybridIndex

if TYPE_CHECKING:
    from hybrid_rag.evaluation import Judgments

Queries = Annotated[
    Path,
    Argument(
        metavar="JUDGMENTS",
        help="A BEIR folder, or CSV or JSON Lines with 'query' and 'relevant' ids or file names.",
    ),
]
Depth = Annotated[int, Option("-k", "--k", min=1, help="How many hits count.")]
Split = Annotated[str, Option(metavar="NAME", help="Which of a BEIR folder's qrels.")]
By = Annotated[str, Option(metavar="id|source", help="What the judgments name.")]


def evaluate(
    queries: Queries,
    folder: IndexFolder,
    k: Depth = 10,
    split: Split = "test",
    encoding: Encoding = "utf-8",
    by: By = "id",
    filter: Filters = None,
    rerank: Rerank = False,
    reranker: Reranker = None,
    misses: Annotated[int, Option(min=0, help="List this many of the worst queries.")] = 0,
    runs: Annotated[Path | None, Option(metavar="DIR", help="Write TREC run files here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare the search modes on judged queries."""
    from hybrid_rag import evaluation

    where = conditions.parse(filter or ())
    with open_existing(folder) as index:
        judged = _judgments(queries, split, encoding, index)
        report = evaluation.evaluate(
            index, judged, k=k, rerank=reranker or rerank, filter=where, by=by
        )
    if as_json:
        terminal.print_json(report.to_dict())
    else:
        terminal.print_lines(report)
        if misses:
            terminal.print_lines(f"\n{report.format_misses(list(report.results)[-1], misses)}")
    if runs is not None:
        report.write_runs(runs)


def tune(
    queries: Queries,
    folder: IndexFolder,
    metric: Annotated[str, Option(metavar="NAME", help="ndcg, mrr, recall or top1.")] = "ndcg",
    k: Depth = 10,
    split: Split = "test",
    encoding: Encoding = "utf-8",
    by: By = "id",
    filter: Filters = None,
    rerank: Rerank = False,
    reranker: Reranker = None,
    save: Annotated[
        bool, Option("--save", help="Store the best settings, if their gain is beyond noise.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find the best settings for judged queries."""
    from hybrid_rag import evaluation

    where = conditions.parse(filter or ())
    with open_existing(folder, writable=save) as index:
        judged, model = _judgments(queries, split, encoding, index), reranker or rerank
        tuning = evaluation.tune(
            index, judged, metric=metric, k=k, rerank=model, filter=where, by=by, save=save
        )
    if as_json:
        terminal.print_json(tuning.to_dict())
    else:
        terminal.print_lines(tuning)
        if tuning.improved and not save:
            terminal.tell("To store them, run this again with --save.")


def _judgments(path: Path, split: str, encoding: str, index: HybridIndex) -> "Judgments":
    """A file's id is its whole path, and judgments may give just the end of that."""
    from hybrid_rag import evaluation

    judged = evaluation.read_judgments(path, split, encoding=encoding)
    sources = {document.id: document.source for document in index}
    names = {id for grades in judged.qrels.values() for id in grades} - sources.keys()
    files = _ending_in(names, filter(None, set(sources.values())))

    def in_full(id: str) -> str:
        first, *others = sorted(files.get(id) or [id])
        if others:
            raise InputError(f"{path}: {id!r} could be {first} or {others[0]}; add its folder.")
        return first

    qrels = {q: {in_full(id): n for id, n in grades.items()} for q, grades in judged.qrels.items()}
    return evaluation.Judgments(judged.queries, qrels)


def _ending_in(names: set[str], files: Iterable[str]) -> dict[str, list[str]]:
    """For each name, the files whose paths end in it."""
    by_end: dict[tuple[str, ...], list[str]] = {PurePath(name).parts: [] for name in names}
    for file in files:
        parts = PurePath(file).parts
        for end in by_end.keys() & (parts[start:] for start in range(len(parts))):
            by_end[end].append(file)
    return {name: by_end[PurePath(name).parts] for name in names}
