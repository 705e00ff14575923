"""Sets that event loops iterate give one order, wherever their members are in memory."""

import asyncio
import contextlib
import random
import time

import anyio
import pytest
import trio

from harness.scheduler.repeatable_sets import RepeatableSet
from tests.scheduler.running import quiet

COUNT = 12
IN_ORDER = list(range(COUNT))


def orders(start, **settings):
    """Returns the distinct logs of several runs, each with its objects at other addresses."""
    seen, kept, scatter = set(), [], random.Random(0)
    for _ in range(6):
        objects = [make() for make in (set, list, dict, object, anyio.Event) for _ in range(200)]
        kept += scatter.sample(objects, 500)
        del objects
        log = []
        with quiet(**settings):
            start(log)
        seen.add(tuple(log))
    return [list(order) for order in seen]


async def hold(log, number):
    try:
        with anyio.fail_after(60):
            await anyio.sleep(30)
    finally:
        log.append(number)


async def nested_scopes(log):
    with anyio.move_on_after(5):
        async with anyio.create_task_group() as group:
            for number in range(COUNT):
                group.start_soon(hold, log, number)


async def equal_deadlines(log):
    async def give_up(number):
        with anyio.move_on_after(0.3):
            await hold(log, number)

    async with anyio.create_task_group() as group:
        for number in range(COUNT):
            group.start_soon(give_up, number)


async def closed_stream(log):
    send, receive = anyio.create_memory_object_stream()

    async def read(number):
        with contextlib.suppress(anyio.ClosedResourceError):
            await receive.receive()
        log.append(number)

    async with send, anyio.create_task_group() as group:
        for number in range(COUNT):
            group.start_soon(read, number)
        await anyio.sleep(1)
        receive.close()


async def limited_threads(log):
    limiter = anyio.CapacityLimiter(3)
    async with anyio.create_task_group() as group:
        for number in range(COUNT):
            group.start_soon(lambda n: anyio.to_thread.run_sync(log.append, n, limiter=limiter), number)


async def unfinished_generators(log):
    async def generate(number):
        try:
            yield
        finally:
            log.append(number)

    unfinished_generators.kept = [generate(number) for number in range(COUNT)]
    for generator in unfinished_generators.kept:
        await anext(generator)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@pytest.mark.parametrize(
    "main", [nested_scopes, equal_deadlines, closed_stream, limited_threads, unfinished_generators]
)
def test_anyio_has_one_order(main, backend):
    (order,) = orders(lambda log: anyio.run(main, log, backend=backend))
    assert sorted(order) == IN_ORDER


async def wait_for_gathers(log):
    done, _ = await asyncio.wait([asyncio.gather(asyncio.sleep(1, number)) for number in range(COUNT)])
    log += [future.result()[0] for future in done]


async def wait_for_bare_futures(log):
    futures = [asyncio.Future() for _ in range(COUNT)]
    _, pending = await asyncio.wait(futures, timeout=1)
    while pending:
        log.append(futures.index(pending.pop()))


async def left_at_shutdown(log):
    left_at_shutdown.kept = [asyncio.Task(hold(log, number)) for number in range(COUNT)]
    await asyncio.sleep(1)


async def group_with_a_task_factory(log):
    asyncio.get_running_loop().set_task_factory(lambda loop, work, **options: asyncio.Task(work, loop=loop, **options))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(1), asyncio.TaskGroup() as group:
            for number in range(COUNT):
                group.create_task(hold(log, number))


@pytest.mark.parametrize("main", [wait_for_gathers, wait_for_bare_futures, left_at_shutdown, group_with_a_task_factory])
def test_asyncio_keeps_the_order_of_creation_for_futures_of_any_kind(main):
    assert orders(lambda log: asyncio.run(main(log))) == [IN_ORDER]


def test_names_of_tasks_and_messages_of_cancellations_repeat():
    async def main(log):
        log.append(asyncio.current_task().get_name())
        with anyio.move_on_after(1):
            try:
                await anyio.sleep(2)
            except asyncio.CancelledError as error:
                log.append(str(error))
                raise

    assert orders(lambda log: asyncio.run(main(log))) == [
        ["Task-1", "Cancelled via cancel scope 0; reason: deadline exceeded"]
    ]


def test_a_repeatable_set_follows_every_change():
    members = RepeatableSet([9, 3, 7])
    members -= {3}
    members |= {1}
    members.update([8, 2])
    members.remove(9)
    assert list(members.copy()) == [7, 8, 2, 1]
    assert members == {1, 2, 7, 8}


def test_a_schedule_gives_trio_another_order_that_repeats():
    def start(log):
        trio.run(nested_scopes, log)

    assert orders(start) == [IN_ORDER]
    (shuffled,) = orders(start, clock={"schedule": 1})
    assert shuffled != IN_ORDER


def test_anyio_gives_no_work_to_a_thread_from_outside_the_run():
    def sleep_in_a_worker(seconds):
        anyio.run(anyio.to_thread.run_sync, time.sleep, seconds)

    sleep_in_a_worker(0)
    for _ in range(2):
        with quiet(3):
            sleep_in_a_worker(3)
    sleep_in_a_worker(0)
