"""A boundary rule in PyTorch's own operations, which it can differentiate and trace."""

import torch
from torch import Tensor

from inbounds._declaration import Parameters


def extended(x: Tensor, axis: int, window: tuple[int, int], parameters: Parameters) -> Tensor:
    """The samples along `axis`, which is negative, from the window's start and for its length."""
    rule, samples = parameters["boundary"], x.shape[axis]
    # A trace would keep the outcome of any other test of the length.
    is_tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    if not is_tracing and samples == 0:
        return x
    positions = torch.arange(window[0], window[0] + window[1], device=x.device)
    if rule == "wrap":
        sources = positions % samples
    elif rule in ("reflect", "mirror"):
        lead = 1 if rule == "reflect" else 0
        period = torch.full_like(positions, 2 * (samples - 1 + lead)).clamp(min=1)
        sources = torch.minimum(positions % period, period - lead - positions % period)
    else:
        sources = positions.clamp(0, samples - 1)
    values = x.index_select(axis, sources)
    if rule == "constant":
        is_beyond = (positions != sources).reshape(-1, *[1] * (-1 - axis))
        real, imaginary = (
            parameters.get("whole_cval") or parameters["cval"],
            parameters["cval_imag"],
        )
        values = values.masked_fill(is_beyond, complex(real, imaginary) if imaginary else real)
    return values
