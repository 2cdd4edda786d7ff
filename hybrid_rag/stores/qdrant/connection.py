"""Calls to one collection: retried where that can help, with errors that never show the key."""

import os
import random
import re
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeVar

import grpc
import httpx
from qdrant_client import AsyncQdrantClient, QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from hybrid_rag.arguments import number, whole_number
from hybrid_rag.errors import InputError, InputTypeError, StorageError
from hybrid_rag.threads import Lock

Part = TypeVar("Part", bound=Any)

TIMEOUT_SECONDS = 60  # the server's own limit for a search
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30.0  # seconds
REQUEST_BYTES = 8 << 20  # a quarter of what the server takes

_LOCAL = Lock()  # the client's local mode is not thread-safe
_GRPC = {
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.RESOURCE_EXHAUSTED: 429,
    grpc.StatusCode.INTERNAL: 500,
    grpc.StatusCode.UNAVAILABLE: 503,
    grpc.StatusCode.DEADLINE_EXCEEDED: 504,
}


class MissingError(StorageError):
    """The collection, or a point that an update names, is not there."""


class Connection:
    """`target` is a client, which stays its owner's to close, or a URL to make one for."""

    def __init__(self, target: Any, name: str, retries: int, **options: Any) -> None:
        if not isinstance(name, str) or name in ("", ".", ".."):
            raise InputError(f"collection must be a name, not {name!r}.")
        self.name, self._retries = name, whole_number(retries, "retries", 0, 100)
        self._options = _client_options(target, options)
        self._process, self._closed = os.getpid(), False
        self.client: Any = target if self._options is None else self._connect()
        made_with = getattr(self.client, "init_options", {})
        self._local = _is_local(made_with)
        self._key = (made_with.get("api_key") or "").strip()

    def _connect(self) -> QdrantClient:
        try:
            return QdrantClient(**self._options or {})
        except ValueError:  # its text may quote a password in the URL
            raise InputError("Qdrant's URL must look like https://host:6333.") from None

    def __reduce__(self) -> NoReturn:
        raise StorageError(
            f"An index on Qdrant cannot be pickled: open {self.name!r} by name in each worker."
        )

    def require_open(self) -> None:
        if self._closed:
            raise StorageError(f"The index in the collection {self.name!r} is closed.")

    def __call__(self, method: str, **arguments: Any) -> Any:
        """Call the client's method on the collection. Everything that we send is safe to repeat."""
        self.require_open()
        attempts = 0
        while True:
            attempts += 1
            try:
                return self._send(method, arguments)
            except Exception as error:
                status, cause, pause = _diagnosis(error)
            if attempts > self._retries or not (status in (408, 429) or status >= 500):
                break
            backoff = FIRST_PAUSE * 2 ** (attempts - 1) * random.uniform(1, 1.5)
            time.sleep(min(max(pause, backoff), LONGEST_PAUSE))
        # Raised out here so that the client's error, which may hold the key, is not attached.
        cause = cause.replace(self._key, "***") if self._key else cause
        raise (MissingError if status == 404 else StorageError)(
            f"{method} failed on the Qdrant collection {self.name!r}"
            + (f" after {attempts} attempts" if attempts > 1 else "")
            + f": {cause[:500]}"
            + (" Check the API key and its rights." if status in (401, 403) else "")
        )

    def _send(self, method: str, arguments: dict[str, Any]) -> Any:
        if self._local:
            with _LOCAL, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Payload indexes have no effect")
                return getattr(self.client, method)(self.name, **arguments)
        if self._options is not None and self._process != os.getpid():  # the sockets are a parent's
            self.client, self._process = self._connect(), os.getpid()
        result = getattr(self.client, method)(self.name, **arguments)
        for each in result if isinstance(result, list) else [result]:
            if getattr(each, "status", None) == models.UpdateStatus.WAIT_TIMEOUT:
                raise TimeoutError("the server queued the write, but has not applied it yet")
        return result

    def close(self) -> None:
        if self._options is not None and not self._closed:
            self.client.close()
        self._closed = True


def in_requests(parts: Iterable[Part], most: int | None) -> Iterator[list[Part]]:
    """The client's models, in groups that fit one request and have at most `most` members."""
    group: list[Part] = []
    total = 0
    for part in parts:
        size = len(part.model_dump_json(exclude_none=True).encode())
        if group and (total + size > REQUEST_BYTES or len(group) == most):
            yield group
            group, total = [], 0
        group.append(part)
        total += size
    if group:
        yield group


def _is_local(options: dict[str, Any]) -> bool:
    return options.get("location") == ":memory:" or options.get("path") is not None


def _client_options(target: Any, options: dict[str, Any]) -> dict[str, Any] | None:
    """What to make a client with; None if `target` is one."""
    given = {name: value for name, value in options.items() if value is not None}
    if isinstance(target, str):
        if not target.strip():
            raise InputError("Qdrant's URL is empty.")
        key = given.get("api_key", "none")
        if not (isinstance(key, str) and re.fullmatch(r"[!-~]([ -~]*[!-~])?", key)):
            raise InputError("api_key must be ASCII text, with no line break or space around it.")
        timeout = number(given.get("timeout", TIMEOUT_SECONDS), "timeout", 1)
        return {**given, "location": target, "timeout": timeout, "check_compatibility": False}
    if given:
        raise InputError(f"{min(given)} goes with a URL; a client already has its own.")
    if isinstance(target, AsyncQdrantClient):
        if _is_local(target.init_options):
            raise InputTypeError("In local mode, pass a QdrantClient; asearch works with it too.")
        return dict(target.init_options)
    if not hasattr(target, "query_batch_points"):
        raise InputTypeError(f"Expected a QdrantClient or a URL, not a {type(target).__name__}.")
    return None


def _diagnosis(error: Exception) -> tuple[int, str, float]:
    """The nearest HTTP status, the cause, and how long the server asks us to wait."""
    if isinstance(error, ResourceExhaustedResponse):
        return 429, f"HTTP 429, {error}", error.retry_after_s
    if isinstance(error, QdrantException):  # a 429 whose Retry-After is a date, as a proxy's may be
        return 429, f"HTTP 429, {error}", 0
    if isinstance(error, UnexpectedResponse):
        status = error.status_code or 0
        return status, f"HTTP {status}, {error.content.decode(errors='replace')}", 0
    if isinstance(error, grpc.RpcError):
        return _GRPC.get(error.code(), 400), f"{error.code().name}, {error.details()}", 0
    cause = error.source if isinstance(error, ResponseHandlingException) else error
    if isinstance(cause, httpx.LocalProtocolError | UnicodeEncodeError):  # these quote the header
        return 401, "the request could not be encoded.", 0
    status = 503 if isinstance(cause, httpx.TransportError | TimeoutError) else 400
    return 404 if isinstance(cause, KeyError) else status, f"{type(cause).__name__}: {cause}", 0
