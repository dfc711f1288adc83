"""An ASGI app that is loaded by its first request."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Protocol

from starlette.types import Receive, Scope, Send


class RunnableApp(Protocol):
    def running(self) -> AbstractAsyncContextManager[None]: ...

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...


class LazyApp:
    def __init__(self, load: Callable[[], RunnableApp]) -> None:
        self._load = load
        self._wanted = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._app: asyncio.Future[RunnableApp] = asyncio.get_running_loop().create_future()
        # The app's task group must be entered and left by the same task. A request's task ends too soon for that, so
        # the app gets a task of its own.
        task = asyncio.create_task(self._run())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._wanted.set()
        app = await asyncio.shield(self._app)
        await app(scope, receive, send)

    async def _run(self) -> None:
        await self._wanted.wait()
        try:
            app = await asyncio.to_thread(self._load)
        except Exception as error:
            self._app.set_exception(error)
            return
        async with app.running():
            self._app.set_result(app)
            await asyncio.Future()
