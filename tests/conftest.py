import pytest
from hypothesis import HealthCheck, settings

from hybrid_rag import CrossEncoder, Embedder
from hybrid_rag.errors import ModelError

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def default_model(kind):
    try:
        return kind()
    except ModelError as error:
        if "downloading it failed" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def default_embedder():
    return default_model(Embedder)


@pytest.fixture(scope="session")
def default_reranker():
    return default_model(CrossEncoder)
