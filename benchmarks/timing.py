"""Timing several pieces of work in turn, so that a change in the machine's speed affects them alike."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch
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
    """Return each work's median time, over rounds that run them in turn for about `budget` seconds."""
    warm_up = sum(seconds(work, device) for work in works.values())
    rounds = [
        {name: seconds(work, device) for name, work in works.items()}
        for _ in tqdm(range(max(3, min(101, int(budget / warm_up)))), leave=False, disable=None)
    ]
    return {name: 1000 * statistics.median(times[name] for times in rounds) for name in works}
