"""Asking Snakemake to let the running jobs end, and then exit."""

import signal
import threading

from deqlab.core.signals import stop_signals


def handle_stop_signals() -> None:
    """Call this once Snakemake has its handler for SIGTERM. SIGHUP, from a closed terminal, then does the same.

    That handler takes the scheduler's lock. A handler interrupts the main thread, which may hold that very lock, and
    the run would then hang for good. So it gets a thread of its own.
    """
    exit_gracefully = signal.getsignal(signal.SIGTERM)
    if not callable(exit_gracefully):
        return

    def in_a_thread(*arguments: object) -> None:
        threading.Thread(target=exit_gracefully, args=arguments, daemon=True).start()

    signal.signal(signal.SIGTERM, in_a_thread)
    if signal.SIGHUP in stop_signals():
        signal.signal(signal.SIGHUP, in_a_thread)
