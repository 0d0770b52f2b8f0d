"""A boundary rule in PyTorch's own operations, which it can differentiate and trace."""

import torch
from torch import Tensor

from inbounds._filtering import Task


def extended(x: Tensor, taps: int, task: Task, rule: str, cval: complex) -> tuple[Tensor, Task]:
    """`x` with all that the windows reach beyond its ends, and the task on that."""
    samples = x.shape[task.axis]
    if samples == 0:
        return x, task
    start = task.first + 1 - taps if task.is_convolution else task.first
    positions = torch.arange(start, start + samples + taps - 1, device=x.device)
    if rule == "wrap":
        sources = positions % samples
    elif rule in ("reflect", "mirror") and samples > 1:
        lead = 1 if rule == "reflect" else 0
        period = 2 * (samples - 1 + lead)
        sources = torch.minimum(positions % period, period - lead - positions % period)
    else:
        sources = positions.clamp(0, samples - 1)
    values = x.index_select(task.axis, sources)
    if rule == "constant":
        is_beyond = (positions != sources).reshape(-1, *[1] * (-1 - task.axis))
        values = values.masked_fill(is_beyond, cval)
    return values, Task(task.first - start, samples, task.axis, task.is_convolution, task.method)
