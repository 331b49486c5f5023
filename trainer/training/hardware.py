"""Which device to use, at what precision, and on how many cores."""

import functools
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from ...shared.errors import UserError, check_names
from .options import DEVICES

log = logging.getLogger(__name__)
MOST_SIDE_BY_SIDE = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def choose_device(name: str) -> torch.device:
    check_names("--device", [name], DEVICES)
    obstacle = _why_not_cuda() if name in ("auto", "cuda") else None
    if name == "auto":
        if obstacle and (torch.cuda.is_available() or shutil.which("nvidia-smi")):
            _say_once(f"The GPU is not used. {obstacle}")
        return torch.device("cuda" if not obstacle else "mps" if torch.backends.mps.is_available() else "cpu")
    if obstacle or (name == "mps" and not torch.backends.mps.is_available()):
        raise UserError(f"{obstacle or 'PyTorch finds no mps device here.'} --device cpu needs no GPU.")
    return torch.device(name)


@functools.cache
def _say_once(message: str) -> None:
    log.warning(message)


def _why_not_cuda() -> str | None:
    remedy = "pytorch.org has the command that installs a build for your card and driver."
    if not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} finds no cuda device here; {remedy}"
    targets = [target for target in torch.cuda.get_arch_list() if target.startswith(("sm_", "compute_"))]
    capability = torch.cuda.get_device_capability()
    if targets and not any(_runs_on(target, capability) for target in targets):  # A build for AMD lists none.
        return f"PyTorch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()}; {remedy}"
    return None


def _runs_on(target: str, capability: tuple[int, int]) -> bool:
    """Compiled kernels (sm_86) run on later cards of their generation, and PTX (compute_86) on all later cards."""
    kind, _, number = target.partition("_")
    built_for = divmod(int(number.rstrip("af")), 10)
    if number.endswith("a"):  # For that very card.
        return built_for == capability
    return built_for <= capability and (kind == "compute" or built_for[0] == capability[0])


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only native support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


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
    is_safe = not (torch.backends.mps.is_available() or torch.compiler.is_exporting())  # In threads, these are not.
    most = MOST_SIDE_BY_SIDE if is_safe else 1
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
