"""The compiled loop that merges segments. Import this late: numba is slow to load."""

from hybrid_rag.lexical.compiling import Array, compiled


@compiled
def copy_live(
    places: Array,
    offsets: Array,
    rows: Array,
    counts: Array,
    live: Array,
    shift: int,
    cursors: Array,
    new_rows: Array,
    new_counts: Array,
) -> None:
    """Append each term's live postings at `cursors[places[term]]`, or only count them if there
    is nowhere to write."""
    for term, place in enumerate(places):
        cursor = cursors[place]
        for posting in range(offsets[term], offsets[term + 1]):
            if live[rows[posting]]:
                if len(new_rows):
                    new_rows[cursor] = rows[posting] + shift
                    for column in range(counts.shape[1]):
                        new_counts[cursor, column] = counts[posting, column]
                cursor += 1
        cursors[place] = cursor
