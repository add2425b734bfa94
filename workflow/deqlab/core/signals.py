"""The signals that ask a job to save its work."""

import signal

# Slurm's early warning, after which the job goes on. Unlike SIGUSR1, it does not kill the processes that wrap the job.
EARLY_WARNING = signal.SIGURG


def stop_signals() -> list[signal.Signals]:
    """Return those after which the job ends. A closed terminal sends SIGHUP, unless `nohup` has it ignored."""
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        return [signal.SIGTERM, signal.SIGINT]
    return [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]
