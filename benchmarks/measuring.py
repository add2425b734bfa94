"""Measuring the time and the peak tensor memory of pieces of work."""

import itertools
import statistics
import time
from collections.abc import Callable, Mapping

import torch
from torch.profiler import ProfilerActivity, profile
from tqdm import tqdm


def seconds(work: Callable[[], object], device: torch.device) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    started = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - started


def interleaved_milliseconds(
    works: Mapping[str, Callable[[], object]], device: torch.device, budget: float
) -> dict[str, float]:
    """Return each work's median time, over rounds that run them in turn for about `budget` seconds.

    Taking turns makes a change in the machine's speed affect them alike.
    """
    warm_up = sum(seconds(work, device) for work in works.values())
    rounds = [
        {name: seconds(work, device) for name, work in works.items()}
        for _ in tqdm(range(max(3, min(101, int(budget / warm_up)))), leave=False, disable=None)
    ]
    return {name: 1000 * statistics.median(times[name] for times in rounds) for name in works}


def peak_megabytes(work: Callable[[], object], device: torch.device) -> float:
    """Return the most that torch's allocator holds during `work`, beyond what it held before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return (torch.cuda.max_memory_allocated(device) - before) / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as recording:
        work()
    events = recording.profiler.kineto_results.events()
    changes = sorted((event.start_ns(), event.nbytes()) for event in events if event.name() == "[memory]")
    return max(itertools.accumulate(size for _, size in changes)) / 1e6
