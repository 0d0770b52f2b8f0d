"""Each private name of PyTorch still does what the package relies on. A failure names the one."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._python_dispatch import TorchDispatchMode

from inbounds._arrays import torch_private as private

X = torch.ones(2)


def inside(transform, probe):
    """What `probe` gives for the tensor that `transform` passes to a function."""
    seen = []
    transform(lambda tensor: seen.append(probe(tensor)) or tensor + 0)(X)
    return seen[0]


def within(context, probe):
    with context:
        return probe()


def traced(function):
    return lambda tensor: torch.jit.trace(function, tensor, check_trace=False)


def doubled():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(_, tensor):
            return 2 * tensor

    return private.plain_apply(Double)(X.clone().requires_grad_())


def product_without_autocast():
    with torch.autocast("cpu"), private.without_dispatch_key("AutocastCPU"):
        return X[None] @ X[:, None]


vmap, functionalize = torch.func.vmap, torch.func.functionalize

# What each says of a plain call, and then of the case that it is there to find.
PROBES = {
    "has_storage": lambda f: (not f(X), not inside(vmap, f)),
    "increment_versions": lambda f: ((y := X.clone())._version, f([y]) or y._version),
    "is_zero_tensor": lambda f: (f(X), f(torch._efficientzerotensor(2))),
    "is_functional_tensor": lambda f: (f(X), inside(functionalize, f)),
    "is_batched": lambda f: (f(X), inside(vmap, f)),
    "dispatch_modes": lambda f: (f(), within(TorchDispatchMode(), f)),
    "is_tracing": lambda f: (f(), inside(traced, lambda _: f())),
    "is_any_autocast_enabled": lambda f: (f(), within(torch.autocast("cpu"), f)),
    "are_transforms_active": lambda f: (f(), inside(vmap, lambda _: f())),
    "is_forward_mode": lambda f: (f(), within(forward_ad.dual_level(), f)),
    "is_functionalizing": lambda f: (
        inside(vmap, lambda _: f()),
        inside(functionalize, lambda _: f()),
    ),
    "to_dlpack": lambda f: (False, torch.from_dlpack(f(X)).data_ptr() == X.data_ptr()),
    "unwrapped": lambda f: (f(X) is not X, inside(vmap, f).shape == X.shape),
    "without_tracing": lambda f: (inside(traced, lambda _: within(f(), private.is_tracing)), True),
    "plain_apply": lambda _: (False, doubled().grad_fn is not None),
    "without_dispatch_key": lambda _: (False, product_without_autocast().dtype is X.dtype),
}


@pytest.mark.parametrize("name", PROBES)
@pytest.mark.filterwarnings("ignore")
def test_private_name(name):
    assert [*map(bool, PROBES[name](getattr(private, name)))] == [False, True]


def test_current_stream(cuda):
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        assert private.current_stream(0) == stream.cuda_stream


def test_keep_at_exit(python):
    script = """
        import atexit
        atexit.register(lambda: print(torch.ops.inbounds.depth_mask(torch.ones(1)).item()))
        import torch, inbounds.torch
    """
    assert python(script) == "1.0\n"


def test_a_missing_name_is_reported():
    with pytest.raises(ImportError, match=r"inbounds needs torch\._C\._gone, which PyTorch"):
        private.find("_C._gone")
