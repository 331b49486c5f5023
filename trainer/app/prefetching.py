"""Having the model look at pictures ahead of the reviewer, so that a click is answered at once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Result = TypeVar("Result")
_KEPT = 8


class Prefetcher(Generic[Result]):
    """Works on one id at a time in the background, and keeps the latest results."""

    def __init__(self, work: Callable[[int], Result]) -> None:
        self._work, self._lock = work, threading.RLock()
        self._thread = ThreadPoolExecutor(1)
        self._futures: OrderedDict[int, Future[Result]] = OrderedDict()
        self._awaited: list[int] = []

    def prepare(self, ids: Sequence[int]) -> None:
        """These go first, in this order. What was asked for earlier and has not started is dropped."""
        with self._lock:
            for id, future in list(self._futures.items()):
                if id not in self._awaited and (future.cancel() or (future.done() and future.exception())):
                    del self._futures[id]
            for id in ids:
                if id not in self._futures:
                    self._futures[id] = self._thread.submit(self._work, id)
                self._futures.move_to_end(id)
            while len(self._futures) > _KEPT:
                self._futures.popitem(last=False)

    def get(self, id: int) -> Result:
        with self._lock:
            if id not in self._futures:
                self.prepare([id])
            future = self._futures[id]
            self._awaited.append(id)
        try:
            return future.result()
        finally:
            with self._lock:
                self._awaited.remove(id)

    def forget(self) -> None:
        with self._lock:
            self._futures.clear()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
