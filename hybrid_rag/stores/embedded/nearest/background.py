"""One job at a time in a thread. Only the newest of those that wait is run."""

import atexit
import os
from collections.abc import Callable
from threading import Event, Thread

from hybrid_rag.threads import Lock

Job = Callable[[Event], None]  # it returns soon after the event is set


class Background:
    def __init__(self) -> None:
        self._lock, self._stop = Lock(), Event()
        self._thread: Thread | None = None
        self._next: Job | None = None
        self._needed_in: int | None = None  # the process that must not end before the job does

    def submit(self, job: Job, *, needed: bool) -> None:
        with self._lock:
            self._next = job
            if needed:
                self._needed_in = os.getpid()
            if self._thread is None or not self._thread.is_alive():  # as it is not after a fork
                self._stop = Event()
                self._thread = Thread(target=self._work, name="hybrid-rag", daemon=True)
                atexit.register(self.close)
                self._thread.start()

    def _work(self) -> None:
        while True:
            with self._lock:
                job, self._next = self._next, None
                if job is None or self._stop.is_set():
                    self._thread = self._needed_in = None
                    atexit.unregister(self.close)
                    return
            job(self._stop)

    def wait(self) -> None:
        if (thread := self._thread) is not None:
            thread.join()

    def cancel(self) -> None:
        self._stop.set()
        self.wait()

    def close(self) -> None:
        try:
            if self._needed_in == os.getpid():
                self.wait()
        finally:
            self.cancel()
