import pytest
from llama_index.core import Settings


@pytest.fixture(autouse=True)
def no_global_models(monkeypatch):
    """Reading either of these would reach for OpenAI in an app that had not set it."""

    def refuse(_):
        raise AssertionError("A model was read from Settings.")

    monkeypatch.setattr(type(Settings), "llm", property(refuse))
    monkeypatch.setattr(type(Settings), "embed_model", property(refuse))
