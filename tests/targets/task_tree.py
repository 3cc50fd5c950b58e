"""Tasks that wait for good, each below its parent in another way, and a second loop in another thread."""

import asyncio
import sys
import threading
import types


async def leaf():
    await asyncio.sleep(1000)  # leaf


def named(name, coroutine=None):
    return asyncio.create_task(coroutine or leaf(), name=name)


async def by_await():
    await named("awaited")


async def by_gather():
    await asyncio.gather(*(named(f"gathered-{number}") for number in range(12)))


async def by_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(leaf(), name="member").add_done_callback(print)


async def by_wait():
    await asyncio.wait([named("waited")])


async def by_wait_for():
    await asyncio.wait_for(named("timed"), 1000)


async def by_shield():
    await asyncio.shield(named("shielded"))


async def stream():
    yield await leaf()


class Awaitable:
    def __await__(self):
        return consume().__await__()


async def consume():
    async for _ in stream():
        pass


@types.coroutine
def legacy():
    yield from Awaitable().__await__()


async def through_wrappers():
    await legacy()


def not_awaited():
    yield


@types.coroutine
def plain_yield(future):
    for _ in not_awaited():
        future._asyncio_future_blocking = True
        yield future


async def at_plain_yield():
    await plain_yield(asyncio.Future())


async def finished():
    pass


async def elsewhere(started):
    asyncio.current_task().set_name("elsewhere")
    started.set()
    await leaf()


async def main():
    parents = [by_await, by_gather, by_group, by_wait, by_wait_for, by_shield, through_wrappers, at_plain_yield]
    tasks = [named(parent.__name__, parent()) for parent in parents]
    done = named("finished", finished())
    await done
    started = threading.Event()
    threading.Thread(target=asyncio.run, args=[elsewhere(started)], name="second-loop", daemon=True).start()
    started.wait()
    asyncio.get_running_loop().call_later(0.05, lambda: print("ready", flush=True))
    await asyncio.gather(*tasks)


sys.exit(asyncio.run(main()))
