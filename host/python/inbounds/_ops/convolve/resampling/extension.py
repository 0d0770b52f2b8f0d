"""What `scipy.signal.upfirdn` puts beyond the ends of a signal."""

from typing import Any

from inbounds._arrays.base import Kind
from inbounds._arrays.lists import as_numpy_reads

MODES = (
    "constant",
    "wrap",
    "edge",
    "smooth",
    "symmetric",
    "reflect",
    "antisymmetric",
    "antireflect",
    "line",
)


def terms_of(mode: str, distance: int, samples: int, reach: int) -> list[tuple[float, int]]:
    """The factors and the indices of the samples whose sum lies `distance` before the first one."""
    last = samples - 1
    if mode in ("symmetric", "antisymmetric"):
        phase = (distance - 1) % (2 * samples)
        sign = -1 if mode == "antisymmetric" and phase <= last else 1
        return [(sign, min(phase, 2 * last + 1 - phase))]
    if mode == "edge" or last == 0:
        return [(1, 0)]
    if mode == "wrap":
        return [(1, -distance % samples)]
    if mode in ("smooth", "line"):
        other = 1 if mode == "smooth" else last
        return [(1 + distance / other, 0), (-distance / other, other)]
    turns, phase = distance // (2 * last), distance % (2 * last)
    if mode == "reflect":
        return [(1, min(phase, 2 * last - phase))]
    is_back = phase > last
    terms = [(1 if is_back else -1, min(phase, 2 * last - phase)), (2 * turns + 2, 0)]
    return [*terms, (-2 * (turns + is_back), last)] if reach > last else [*terms]


def extended(kind: Kind, x: Any, axis: int, reach: int, mode: str, cval: float) -> Any:
    """`x` with `reach` more samples at each end of `axis`."""
    dtype, samples = kind.name_of(x.dtype), x.shape[axis]
    if mode == "constant":
        pad = kind.empty(x, dtype, (*x.shape[:axis], reach, *x.shape[axis + 1 :]))
        with kind.device_of(x):
            pad[...] = cval
        return kind.join((pad, x, pad), axis)

    def side(distances: range, is_end: bool) -> Any:
        total = None
        for terms in zip(*[terms_of(mode, distance, samples, reach) for distance in distances]):
            indices = [samples - 1 - at if is_end else at for _, at in terms]
            own = x[(slice(None),) * axis + (kind.beside(x, "x", indices, as_numpy_reads),)]
            if any(factor != 1 for factor, _ in terms):
                factors = kind.beside(
                    x, "x", [float(factor) for factor, _ in terms], as_numpy_reads
                )
                own = own * kind.cast(factors, dtype).reshape(-1, *[1] * (x.ndim - 1 - axis))
            total = own if total is None else total + own
        return total

    with kind.device_of(x):
        return kind.join(
            (side(range(reach, 0, -1), False), x, side(range(1, reach + 1), True)), axis
        )
