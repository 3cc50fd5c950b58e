"""Runs the coroutine function that is named, on uvloop if a second argument says so. Prints a line once it runs."""

import asyncio
import sys
import time


async def slow(start):
    await asyncio.sleep(start + 0.2 - time.monotonic())


async def quick(start):
    await asyncio.sleep(start + 0.22 - time.monotonic())


async def alternate(delay=0):
    start = time.monotonic() - delay  # By the clock, so that a late wake-up shifts nothing.
    while True:
        await slow(start)
        await quick(start)
        start += 0.22


async def slow_and_quick():
    # Out of step, so that even a short recording has the true shares.
    await asyncio.gather(*(alternate(0.02 * number) for number in range(11)))


async def many():
    await asyncio.sleep(1000)


async def few():
    await asyncio.sleep(1000)


async def crowd():
    await asyncio.gather(*(few() if number % 4 == 0 else many() for number in range(10_000)))


async def inner_a():
    await asyncio.sleep(0)


async def inner_b():
    await asyncio.sleep(0)


async def outer_a():
    await inner_a()


async def outer_b():
    await inner_b()


async def whirl():
    while True:
        await outer_a()
        await outer_b()


async def churn():
    while True:
        await asyncio.gather(outer_a(), outer_b())


async def whirling():
    await asyncio.gather(whirl(), churn(), *(many() for _ in range(2)))


def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def blocking_call():
    time.sleep(0.15)  # blocks


def long_computation():
    compute(0.15)


def short_computation():
    compute(0.002)


def in_executor():
    time.sleep(0.15)


async def blocking():
    for _ in range(2):
        blocking_call()
        await asyncio.sleep(0)
    long_computation()
    await asyncio.to_thread(in_executor)  # The loop is idle.
    for _ in range(100):  # The loop never waits, but it runs.
        short_computation()
        await asyncio.sleep(0)


def outside_loop():
    time.sleep(0.15)


async def main():
    asyncio.get_running_loop().call_later(0.25, lambda: print("ready", flush=True))
    await globals()[sys.argv[1]]()


if sys.argv[2:] == ["uvloop"]:
    import uvloop

    asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
if sys.argv[1] == "blocking":
    outside_loop()
asyncio.run(main())
outside_loop()
