"""Recleans and resends are done in processes that live only as long as it takes.

Each reads its order from standard input, and answers in frames, each after its length. A frame that
the gateway has yet to ask for holds the child up, which is how a full outbox slows a reclean.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Generic, TypeVar

import msgspec

from sensorgate.daemon import child
from sensorgate.daemon.history.parent import LENGTH

T = TypeVar("T")


class ChildFailed(Exception):
    """It could not start, ended too soon or fell silent."""


class Child(Generic[T]):
    def __init__(self, process: asyncio.subprocess.Process, answer: type[T]) -> None:
        self._process = process
        self._answer = answer

    async def next(self, patience: float) -> T:
        output = self._process.stdout
        assert output
        try:
            async with asyncio.timeout(patience):
                (length,) = LENGTH.unpack(await output.readexactly(LENGTH.size))
                return msgspec.msgpack.decode(await output.readexactly(length), type=self._answer)
        except TimeoutError:
            raise ChildFailed(f"its process said nothing for {patience:.0f} s") from None
        except asyncio.IncompleteReadError:
            ending = child.how_it_ended(await self._process.wait())
            raise ChildFailed(f"its process {ending}") from None


@contextlib.asynccontextmanager
async def started(module: str, order: object, answer: type[T]) -> AsyncIterator[Child[T]]:
    """The process is killed when the block ends."""
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *child.command(module), stdin=pipe, stdout=pipe
        )
    except OSError as error:
        raise ChildFailed(f"its process cannot start: {error.strerror}") from None
    try:
        assert process.stdin
        process.stdin.write(msgspec.msgpack.encode(order))
        process.stdin.close()
        yield Child(process, answer)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
