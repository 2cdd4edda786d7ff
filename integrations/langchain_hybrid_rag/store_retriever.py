"""What `HybridVectorStore.as_retriever` returns."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.runnables import RunnableSerializable
from langchain_core.vectorstores import VectorStoreRetriever
from pydantic import Field

from hybrid_rag.adapting.engines import refuse_unknown
from langchain_hybrid_rag import filters


class StoreRetriever(VectorStoreRetriever):
    """LangChain's own, but a call's or a configured filter narrows the one it was made with."""

    fixed_filter: Any = Field(default=None, repr=False)  # outlives configured `search_kwargs`

    def __init__(self, **arguments: Any) -> None:
        refuse_unknown(arguments, type(self).model_fields, "as_retriever")
        super().__init__(**arguments)

    def configurable_fields(self, **fields: Any) -> RunnableSerializable[str, list[Document]]:
        fixed = self.model_copy(update={"fixed_filter": self._narrowed({})["filter"]})
        return VectorStoreRetriever.configurable_fields(fixed, **fields)

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **options: Any) -> Any:
        narrowed = self._narrowed(options)
        return super()._get_relevant_documents(query, run_manager=run_manager, **narrowed)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: Any, **options: Any
    ) -> Any:
        narrowed = self._narrowed(options)
        return await super()._aget_relevant_documents(query, run_manager=run_manager, **narrowed)

    def _narrowed(self, call: dict[str, Any]) -> dict[str, Any]:
        own = self.search_kwargs.get("filter")
        return {**call, "filter": filters.parse(self.fixed_filter, own, call.get("filter"))}
