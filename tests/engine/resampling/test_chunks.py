import threading
import time

import jax
import pytest

from fracjax.engine.devices import threads
from fracjax.engine.padding import capacity
from fracjax.engine.resampling.chunks import Chunks
from fracjax.engine.runtime import concurrently


def test_all_local_devices_work_unless_one_is_the_default():
    assert Chunks.within(None, 1000, 1000).devices == tuple(jax.local_devices())
    with jax.default_device(jax.devices("cpu")[1]):
        assert Chunks.within(None, 1000, 1000).devices == (jax.devices("cpu")[1],)


@pytest.mark.parametrize("memory_mb", [70, 100, 333])
def test_the_chunks_in_progress_keep_to_the_budget(memory_mb):
    used_mb = Chunks.within(memory_mb, 10**6, 10**6).size * threads()
    assert memory_mb / 2 < used_mb <= memory_mb


def test_capacities_are_few_and_close():
    sizes = [*range(0, 70_000, 7), *range(70_000, 2_000_000, 1000)]
    assert all(max(size, 1) <= capacity(size) <= max(2 * size, 256) for size in sizes)
    assert len(set(map(capacity, sizes))) < 50


def test_an_interrupt_stops_nested_work():
    started, done = threading.Event(), []

    def step(i):
        started.set()
        time.sleep(0.01)
        done.append(i)

    def job(number):
        if number == 0:
            started.wait()
            raise KeyboardInterrupt
        concurrently(step, range(1000))

    with pytest.raises(KeyboardInterrupt):
        concurrently(job, range(4), threads=2)
    assert len(done) < 500
