"""Sets of points, as Qdrant's filters. All and none are constants, so they need no request."""

from collections.abc import Iterable
from typing import Any

from qdrant_client import models

from hybrid_rag.stores.qdrant.tags import TAGS

Selection = models.Filter | bool  # True is every point, and False none


def as_filter(selection: Selection) -> models.Filter | None:
    """For a selection that is not empty."""
    return None if isinstance(selection, bool) else selection


def tagged(tags: Iterable[str], field: str = TAGS) -> Selection:
    if not (wanted := sorted(tags)):
        return False
    return models.Filter(must=[models.FieldCondition(key=field, match=models.MatchAny(any=wanted))])


def among(points: list[Any]) -> Selection:
    return bool(points) and models.Filter(must=[models.HasIdCondition(has_id=points)])


def within(field: str, **bounds: float) -> Selection:
    return models.Filter(must=[models.FieldCondition(key=field, range=models.Range(**bounds))])


def negated(part: Selection) -> Selection:
    return not part if isinstance(part, bool) else models.Filter(must_not=[part])


def all_of(*parts: Selection) -> Selection:
    return _joined("must", True, parts)


def any_of(*parts: Selection) -> Selection:
    return _joined("should", False, parts)


def _joined(clause: str, neutral: bool, parts: Iterable[Selection]) -> Selection:
    kept: list[Any] = [part for part in parts if part is not neutral]
    if any(isinstance(part, bool) for part in kept):
        return not neutral
    clauses: dict[str, Any] = {clause: kept}
    return models.Filter(**clauses) if len(kept) > 1 else kept[0] if kept else neutral
