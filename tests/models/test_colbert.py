"""On a tiny checkpoint in ColBERT's own format, against the paper's recipe in plain torch."""

import json
import pickle
import string

import pytest
import torch
from safetensors.torch import save_file
from transformers import BertConfig, BertModel, BertTokenizer

from hybrid_rag import ColBERT, HybridRagError, Rerank
from tests.toolkit import indexed, scores

SPECIAL = ["[PAD]", "[unused0]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = [*SPECIAL, *string.punctuation, "cat", "dog", "fish", "runs", "sleeps"]
QUERY_LENGTH, PASSAGE_LENGTH = 8, 24


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colbert")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(VOCABULARY), intermediate_size=16, **sizes)
    config.initializer_range, config.architectures = 0.5, ["HF_ColBERT"]
    bert, linear = BertModel(config).eval(), torch.randn(8, 16)
    config.save_pretrained(folder)
    weights = {f"bert.{name}": value for name, value in bert.state_dict().items()}
    save_file(weights | {"linear.weight": linear}, folder / "model.safetensors")
    BertTokenizer(vocab={word: i for i, word in enumerate(VOCABULARY)}).save_pretrained(folder)
    lengths = {"query_maxlen": QUERY_LENGTH, "doc_maxlen": PASSAGE_LENGTH}
    (folder / "artifact.metadata").write_text(json.dumps(lengths))

    @torch.no_grad()
    def encode(marker, text, length=0):
        tokens = ["[CLS]", marker, *text.split(), "[SEP]"]
        padded = tokens + ["[MASK]"] * (length - len(tokens))
        ids = torch.tensor([list(map(VOCABULARY.index, padded))])
        states = bert(ids, (torch.arange(len(padded)) < len(tokens))[None].long())[0][0]
        kept = [bool(length) or token not in string.punctuation for token in padded]
        return torch.nn.functional.normalize(states @ linear.T)[kept]

    def max_sim(query, passage):
        cosines = encode("[unused0]", query, QUERY_LENGTH) @ encode("[unused1]", passage).T
        return float(cosines.max(dim=1).values.sum())

    return ColBERT(folder), max_sim


def test_scores_are_max_sim(checkpoint):
    model, max_sim = checkpoint
    passages = ["cat sleeps .", "dog , dog runs , fish sleeps", ""]
    pairs = [(query, passage) for query in ("cat", "dog runs ?") for passage in passages]
    expected = pytest.approx([max_sim(*pair) for pair in pairs], abs=1e-4)
    assert model.score(pairs).tolist() == expected
    assert pickle.loads(pickle.dumps(model)).score(pairs).tolist() == expected
    assert model.score([]).shape == (0,)


def test_rerank_takes_it_and_reads_a_long_document_to_its_end(checkpoint):
    model, max_sim = checkpoint
    texts = {"a": "cat sleeps", "b": "dog runs cat", "long": "fish " * 60 + "cat"}
    hits = (indexed(**texts).bm25 >> Rerank(model, blend=1)).search("cat")
    assert scores(hits) == pytest.approx({h.id: max_sim("cat", h.passage) for h in hits}, abs=1e-4)
    assert [hit.passage.split()[-1] for hit in hits if hit.id == "long"] == ["cat"]


def test_a_model_without_a_trained_projection_is_refused(tmp_path):
    BertConfig(architectures=["BertModel"]).save_pretrained(tmp_path)
    with pytest.raises(HybridRagError, match="not a late-interaction model"):
        ColBERT(tmp_path)
