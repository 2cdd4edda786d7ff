"""The default fusion."""

from hybrid_rag.fusion.linear import Linear


class Auto(Linear):
    pass
