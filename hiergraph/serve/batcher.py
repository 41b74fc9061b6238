"""Answering the requests that arrive together in one batch, since a call costs much more than a short text."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from hiergraph.io.records import Answer
from hiergraph.serve.projects import LoadedModel

# A request with more characters or labels than this takes long enough to hold up others.
_LONG_TEXTS, _MANY_LABELS = 50_000, 1000


class Question(NamedTuple):
    """A text, with the ids of its known and its rejected labels."""

    text: str
    known: Sequence[str] = ()
    rejected: Sequence[str] = ()


class _Kind(NamedTuple):
    """What the requests of one batch have in common."""

    model: LoadedModel
    top_k: int
    assigned: bool


class Batcher:
    """Runs one batch at a time. No request waits for company: a batch is whatever came during the last one."""

    def __init__(self) -> None:
        self.long_jobs = ThreadPoolExecutor(2)
        self._waiting: dict[_Kind, list[tuple[Sequence[Question], asyncio.Future[list[Answer]]]]] = {}
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task[None] | None = None

    async def answer(
        self, model: LoadedModel, questions: Sequence[Question], top_k: int, assigned: bool
    ) -> list[Answer]:
        """The answers to one request's questions, which must have been checked."""
        kind, loop = _Kind(model, top_k, assigned), asyncio.get_running_loop()
        if sum(len(each.text) for each in questions) > _LONG_TEXTS or top_k > _MANY_LABELS:
            return await loop.run_in_executor(self.long_jobs, _answers, kind, questions)
        self._waiting.setdefault(kind, []).append((questions, future := loop.create_future()))
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            requests = self._waiting.pop(kind := next(iter(self._waiting)))
            questions = [question for own, _ in requests for question in own]
            job = asyncio.get_running_loop().run_in_executor(self._thread, _answers, kind, questions)
            await asyncio.wait([job])
            answers = iter(() if job.exception() else job.result())
            for own, future in requests:
                mine = [answer for _, answer in zip(own, answers, strict=False)]
                if future.done():  # the service is stopping
                    continue
                if error := job.exception():
                    future.set_exception(error)
                else:
                    future.set_result(mine)


def _answers(kind: _Kind, questions: Sequence[Question]) -> list[Answer]:
    texts, known, rejected = zip(*questions, strict=True)
    return kind.model.answers(texts, known, rejected, kind.top_k, kind.assigned)
