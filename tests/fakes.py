"""Stand-ins for models, for tests of everything around them."""

import re
import zlib

import numpy as np


class WordEmbedder:
    """A text's vector is the sum of a fixed random vector for each word or Chinese character."""

    def __init__(self, size=64, seed=0):
        self.size, self.seed = size, seed
        self.documents, self.queries = [], []

    def vector(self, text):
        words = re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", text.lower()) or [""]
        seeds = [(self.seed, zlib.crc32(word.encode())) for word in sorted(set(words))]
        return sum(np.random.default_rng(s).standard_normal(self.size, np.float32) for s in seeds)

    def embed_documents(self, texts):
        self.documents += texts
        return [self.vector(text) for text in texts]

    def embed_query(self, text):
        self.queries.append(text)
        return self.vector(text)


class TableEmbedder:
    """Looks each text up."""

    def __init__(self, table):
        self.table = table

    def embed_documents(self, texts):
        return [self.table[text] for text in texts]

    def embed_query(self, text):
        return self.table[text]


class Scorer:
    """A reranker from a function of the query and the passage; by default, shared words."""

    def __init__(self, function=None):
        self.function, self.pairs = function or shared_words, []

    def score(self, pairs):
        self.pairs += pairs
        return np.array([self.function(query, passage) for query, passage in pairs], np.float32)


def shared_words(query, passage):
    return len(set(query.lower().split()) & set(passage.lower().split()))


def ids(hits):
    return [hit.id for hit in hits]
