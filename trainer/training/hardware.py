"""Which device to use, at what precision, and on how many cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from ...shared.errors import UserError

MOST_SIDE_BY_SIDE = 4

Item = TypeVar("Item")
Result = TypeVar("Result")


def choose_device(name: str) -> torch.device:
    """`name` is auto, cpu, cuda or mps."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, present in available.items() if present)
    if not available[name]:
        raise UserError(f"PyTorch finds no {name} device here. Use --device cpu, or install a build that supports it.")
    return torch.device(name)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only native support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def inference_precision(device: torch.device, dtype: torch.dtype = torch.bfloat16) -> torch.autocast:
    """bfloat16 where that is fast, unless `dtype` says that the data is wider on purpose."""
    return torch.autocast(device.type, torch.bfloat16, enabled=dtype == torch.bfloat16 and has_fast_bfloat16(device))


def start_accelerator(device_name: str) -> Accelerator:
    device = choose_device(device_name)
    precision = "bf16" if has_fast_bfloat16(device) else "fp16" if device.type == "cuda" else "no"
    torch.backends.cudnn.benchmark = True  # Every training batch has the same shape.
    return Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=precision,
        kwargs_handlers=[DistributedDataParallelKwargs(gradient_as_bucket_view=True)],
    )


@contextmanager
def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Iterator[Result]]:
    """The results in order. Pictures side by side keep the cores busier than one picture's threads do."""
    threads = torch.get_num_threads()
    most = 1 if torch.backends.mps.is_available() else MOST_SIDE_BY_SIDE  # Apple's GPU is not safe in threads.
    at_once = min(threads, most, len(items))
    if at_once < 2:
        yield map(work, items)
        return
    pool = ThreadPoolExecutor(at_once, initializer=torch.set_num_threads, initargs=(threads // at_once,))
    try:
        yield pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def to_network(pixels: torch.Tensor) -> torch.Tensor:
    """(N, H, W, C) 8-bit to (N, C, H, W) in [0, 1]. The memory stays channels-last, which convolves fastest."""
    return pixels.permute(0, 3, 1, 2) / 255
