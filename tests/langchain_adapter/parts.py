"""Documents and stand-ins that the LangChain tests share."""

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever

from tests.fakes import WordEmbedder


class WordEmbeddings(WordEmbedder, Embeddings):
    def __init__(self, size=512):
        super().__init__(size)

    def vector(self, text):
        return super().vector(text).tolist()


class Fixed(BaseRetriever):
    """Always returns a document for each letter."""

    letters: str

    def _get_relevant_documents(self, query, *, run_manager):
        return lettered(self.letters)


class Recorder(BaseCallbackHandler):
    def __init__(self):
        self.starts, self.ends, self.errors = [], [], []

    def on_retriever_start(self, serialized, query, **run):
        self.starts.append({"query": query, **run})

    def on_retriever_end(self, documents, **run):
        self.ends.append(documents)

    def on_retriever_error(self, error, **run):
        self.errors.append(error)


def lettered(letters):
    return [Document(letter, metadata={"letter": letter}) for letter in letters]


def shop():
    return [
        Document("brass desk lamp", id="lamp", metadata={"room": "study", "price": 30}),
        Document(
            "spare bulb for a floor lamp ERR_5021", id="bulb", metadata={"room": "hall", "price": 2}
        ),
        Document("oak dining table", id="oak", metadata={"room": "hall", "price": 400}),
        Document("绿茶的冲泡方法", id="tea", metadata={"room": "kitchen", "price": 5}),
    ]


def texts(documents):
    return [document.page_content for document in documents]
