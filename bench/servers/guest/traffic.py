"""Ordinary clients, and the intruders among them."""

import asyncio
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from random import Random
from typing import NamedTuple

from bench.servers.guest.clients import Client
from bench.servers.guest.services import OUT
from bench.stories.guest.machine import CGROUPS

_NOISE_RATE, _NOISE_CONNECTIONS, _FRESH_SHARE = 100, 10, 0.1
_INTRUDERS_RATE = 4
_EARLIER_REQUESTS, _LAST_PAUSE = 4, 0.2
_BUSY_LOOPS = 3


class Target(NamedTuple):
    client: type[Client]
    address: str
    port: int
    ordinary: str
    hostile: Callable[[str], str]  # gives the request that leaves a file at this path


class Try(NamedTuple):
    address: str
    port: int
    file: str
    reused: bool
    starved: bool


async def load(target: Target, rate: float, connections: int, fresh_share: float, until: Callable[[], bool]) -> int:
    """Sends ordinary requests at random times, and returns their number."""

    async def one_client(number: int) -> int:
        random, sent, kept = Random(number), 0, None
        due = time.monotonic() + random.expovariate(rate / connections)
        while not until():
            await asyncio.sleep(due - time.monotonic())
            due += random.expovariate(rate / connections)
            kept = kept or await target.client.connect(f"198.51.100.{number + 1}", target.address, target.port)
            await kept.ask(target.ordinary)
            sent += 1
            if random.random() < fresh_share:
                kept.close()
                kept = None
        if kept:
            kept.close()
        return sent

    return sum(await asyncio.gather(*map(one_client, range(connections))))


@contextmanager
def _starving() -> Iterator[None]:
    loop = ["sh", "-c", f"echo 0 >{CGROUPS}/outside/cgroup.procs; exec nice -n 10 sh -c 'while :; do :; done'"]
    loops = [subprocess.Popen(loop) for _ in range(_BUSY_LOOPS)]  # at the servers' priority, below the clients'
    try:
        yield
    finally:
        for process in loops:
            process.kill()
            process.wait()


class Intruders:
    def __init__(self, seed: int) -> None:
        self._random = Random(seed)
        self._numbers = count()

    async def play(self, target: Target, each: int) -> list[Try]:
        """Returns that many tries of each kind. They overlap, so each is another client's work to the others."""
        tries = await self._amid_noise(target, each, starved=False)
        with _starving():
            return tries + await self._amid_noise(target, each, starved=True)

    async def _amid_noise(self, target: Target, each: int, *, starved: bool) -> list[Try]:
        kinds = [False, True] * each
        span = len(kinds) / _INTRUDERS_RATE
        tries = asyncio.gather(*(self._try(target, self._random.uniform(0.3, span), it, starved) for it in kinds))
        await load(target, _NOISE_RATE, _NOISE_CONNECTIONS, _FRESH_SHARE, tries.done)
        return await tries

    async def _try(self, target: Target, delay: float, reused: bool, starved: bool) -> Try:
        number = next(self._numbers)
        address, file = f"203.0.113.{number % 254 + 1}", OUT / f"left-{number}"
        await asyncio.sleep(delay)
        client = await target.client.connect(address, target.address, target.port)
        if reused:
            for _ in range(_EARLIER_REQUESTS):
                await client.ask(target.ordinary)
            await asyncio.sleep(_LAST_PAUSE)
        await client.ask(target.hostile(str(file)))
        port = client.writer.get_extra_info("sockname")[1]
        client.close()
        async with asyncio.timeout(90):
            while not file.exists():
                await asyncio.sleep(0.05)
        return Try(address, port, str(file), reused, starved)
