"""An index, or any chain of stages, as a LangChain retriever."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever, LangSmithRetrieverParams
from langchain_core.runnables import RunnableConfig, RunnableSerializable
from langchain_core.runnables.config import get_config_list, run_in_executor
from pydantic import Field

from hybrid_rag import Hit, HybridIndex
from hybrid_rag.adapting.engines import Engine, as_index, refuse_unknown, search
from hybrid_rag.arguments import whole_number
from langchain_hybrid_rag import filters
from langchain_hybrid_rag.batching import Batch
from langchain_hybrid_rag.documents import checked, from_hit, from_texts, to_core
from langchain_hybrid_rag.options import SEARCH_OPTIONS, chosen, open_index

Configs = RunnableConfig | list[RunnableConfig] | None

_PER_CALL = ("k", "filter", *SEARCH_OPTIONS, "verbose")


class HybridRetriever(BaseRetriever):
    """Searches `index`: a `HybridIndex` or a chain of stages. Without it, settings open one.

    `k`, `filter`, `mode`, `fusion`, `rerank` and `candidates` mean what they do in
    `HybridIndex.search`, and a call may pass them too. A call's filter narrows this one's.
    Each result has an `id`, a `score` and a `trace`.
    """

    # All state is in fields, since `configurable_fields` rebuilds the retriever from them.
    index: Any = None
    k: int = 4
    filter: Any = None
    mode: str | None = None
    fusion: Any = None
    rerank: Any = Field(default=None, repr=False)  # a user's model may show a key
    candidates: int | None = None
    fixed_filter: Any = Field(default=None, repr=False)  # outlives a configured `filter`
    embedder_name: str | None = Field(default=None, repr=False)  # for traces

    def __init__(self, **arguments: Any) -> None:
        whole_number(arguments.get("k", 0), "k", 0)
        filters.parse(arguments.get("filter"))
        settings = {
            name: arguments.pop(name) for name in arguments.keys() - type(self).model_fields
        }
        index = open_index(arguments.get("index"), settings)
        if isinstance(index, HybridIndex) and "embedder_name" not in arguments:
            arguments["embedder_name"] = index.info()["embedder"]
        super().__init__(**{**arguments, "index": index})
        self._search([], {})  # a bad option fails here, before anything is indexed

    @classmethod
    def from_documents(
        cls,
        documents: Iterable[Document],
        embedding: Any = None,
        *,
        ids: Iterable[Any] | None = None,
        **arguments: Any,
    ) -> Self:
        """`embedding` is `embedder=`, under the name and in the place that vector stores use."""
        documents = checked(documents, ids)
        retriever = cls(**arguments) if embedding is None else cls(embedding=embedding, **arguments)
        retriever.add_documents(documents)
        return retriever

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        metadatas: Iterable[dict[Any, Any]] | None = None,
        ids: Iterable[Any] | None = None,
        **arguments: Any,
    ) -> Self:
        return cls.from_documents(from_texts(texts, metadatas), ids=ids, **arguments)

    @classmethod
    async def afrom_documents(cls, *args: Any, **arguments: Any) -> Self:
        return await run_in_executor(None, cls.from_documents, *args, **arguments)

    @classmethod
    async def afrom_texts(cls, *args: Any, **arguments: Any) -> Self:
        return await run_in_executor(None, cls.from_texts, *args, **arguments)

    def add_documents(
        self, documents: Iterable[Document], *, ids: Iterable[Any] | None = None
    ) -> list[str]:
        """Upsert by id, and return the ids."""
        return as_index(self.index).add([to_core(each) for each in checked(documents, ids)])

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: Iterable[dict[Any, Any]] | None = None,
        *,
        ids: Iterable[Any] | None = None,
    ) -> list[str]:
        return self.add_documents(from_texts(texts, metadatas), ids=ids)

    def delete(self, ids: Iterable[Any] | None = None, *, filter: Any = None) -> int:
        """Delete what is named, within the retriever's own filter, and return how many."""
        return as_index(self.index).delete(filter=self._filter(filters.to_delete(ids, filter)))

    async def aadd_documents(self, documents: Iterable[Document], **options: Any) -> list[str]:
        return await run_in_executor(None, self.add_documents, documents, **options)

    async def aadd_texts(self, texts: Iterable[str], *args: Any, **options: Any) -> list[str]:
        return await run_in_executor(None, self.add_texts, texts, *args, **options)

    async def adelete(self, ids: Iterable[Any] | None = None, *, filter: Any = None) -> int:
        return await run_in_executor(None, self.delete, ids, filter=filter)

    def configurable_fields(self, **fields: Any) -> RunnableSerializable[str, list[Document]]:
        if "filter" not in fields:
            return super().configurable_fields(**fields)
        fixed = self.model_copy(update={"fixed_filter": self._filter(None)})
        return BaseRetriever.configurable_fields(fixed, **fields)

    def batch(
        self,
        inputs: list[str],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[list[Document]]:
        batch, results = Batch(inputs), list[Any]()
        for query, each in zip(inputs, get_config_list(config, len(inputs)), strict=True):
            try:
                results.append(self.invoke(query, each, _batch=batch, **options))
            except Exception as error:
                if not return_exceptions:
                    raise
                results.append(error)
        return results

    async def abatch(
        self,
        inputs: list[str],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[list[Document]]:
        batch, results = Batch(inputs), list[Any]()
        for query, each in zip(inputs, get_config_list(config, len(inputs)), strict=True):
            try:
                results.append(await self.ainvoke(query, each, _batch=batch, **options))
            except Exception as error:
                if not return_exceptions:
                    raise
                results.append(error)
        return results

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        batch: Batch = options.pop("_batch", None) or Batch([query])
        return batch.answer(self._search, query, options)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return await run_in_executor(
            None, self._get_relevant_documents, query, run_manager=run_manager.get_sync(), **options
        )

    def _search(self, queries: Sequence[str], call: dict[str, Any]) -> list[list[Document]]:
        refuse_unknown(call, _PER_CALL, "A search")
        k = self.k if call.get("k") is None else call["k"]
        options = {**chosen(vars(self), call), "filter": self._filter(call.get("filter"))}
        found = search(self._engine(), queries, k, **options)
        return [list(map(self._document, hits)) for hits in found]

    def _filter(self, narrower: Any) -> Any:
        return filters.parse(self.fixed_filter, self.filter, narrower)

    def _engine(self) -> Engine:
        engine: Engine = self.index
        return engine

    def _document(self, hit: Hit) -> Document:
        return from_hit(hit)

    def _get_ls_params(self, **options: Any) -> LangSmithRetrieverParams:
        params = super()._get_ls_params(**options)
        params["ls_vector_store_provider"] = "HybridIndex"
        if self.embedder_name:
            params["ls_embedding_model"] = self.embedder_name
        return params
