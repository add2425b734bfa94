"""A signal may arrive at any moment."""

import signal
import threading

import pytest

from deqlab.bridge.workarounds import handle_stop_signals


@pytest.fixture
def restored_handlers():
    before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


def test_a_signal_waits_for_the_lock_that_the_scheduler_holds(restored_handlers):
    lock, stopped = threading.Lock(), threading.Event()

    def exit_gracefully(*_):
        if lock.acquire(timeout=5):
            stopped.set()

    signal.signal(signal.SIGTERM, exit_gracefully)
    handle_stop_signals()
    with lock:
        signal.raise_signal(signal.SIGTERM)
    assert stopped.wait(5)
