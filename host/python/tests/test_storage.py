"""No address is used unless it lies in live storage, whatever kind of array holds it."""

import mmap

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.nn.functional import conv1d
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor

import inbounds
from inbounds.torch import Correlation

FACES = [[0, 1, 2]]


def row_of(tensor):
    """Its last row, or the tensor itself where PyTorch cannot take that."""
    if tensor.is_nested or tensor.layout is not torch.strided:
        return tensor
    try:
        return tensor[0, -1, -1]
    except RuntimeError:
        return tensor


# Each takes a tensor of shape (1, 3, 3, 3), under the name in its key.
CALLS = {
    "x convolve": lambda t: inbounds.convolve(t, [1, 2]),
    "x cast": lambda t: inbounds.convolve(t, torch.ones(2, dtype=torch.float64, device=t.device)),
    "h convolve": lambda t: inbounds.convolve([1, 2], t),
    "h prepared": lambda t: inbounds.convolve([1, 2], inbounds.PreparedFilter(row_of(t))),
    "input convolve1d": lambda t: inbounds.convolve1d(t, [1, 2]),
    "chunk streaming": lambda t: inbounds.StreamingFilter([1, 2]).push(t),
    "depth mask": inbounds.depth_mask,
    "a volume": lambda t: inbounds.cost_volume(t, t, 3),
    "input1 layer": lambda t: Correlation(1, 1, 1, 1, 1)(t, t),
    "a backward": lambda t: inbounds.cost_volume_backward(t, t, t.new_ones(1, 1, 1, 3, 3), 1)[0],
    "depth op": lambda t: torch.ops.inbounds.depth_mask(t),
}
every_call = pytest.mark.parametrize("key", CALLS)


def test_a_zero_tensor_in_a_second_derivative(randn):
    def gradients(convolve):
        x, h = (each.clone().requires_grad_() for each in inputs)
        loss = torch.cat([x, convolve(x, h)], 1).abs().mean()
        (of_x,) = torch.autograd.grad(loss, x, create_graph=True)
        of_x.square().sum().backward()
        return x.grad, h.grad

    inputs = randn((2, 100)), randn(5)
    want = gradients(lambda x, h: conv1d(x[:, None], h.flip(0)[None, None], padding=4)[:, 0])
    assert_close(gradients(inbounds.convolve), want)


@every_call
def test_a_zero_tensor_holds_zeros(key, device):
    zero = torch._efficientzerotensor((1, 3, 3, 3), device=device)
    assert_close(CALLS[key](zero) + 0, CALLS[key](torch.zeros(1, 3, 3, 3, device=device)))


@every_call
@pytest.mark.parametrize("kept_bytes", [0, 4 * 100_026])
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_storage_that_has_shrunk(key, device, kept_bytes, needs_gradient):
    tensor = torch.ones(1 << 20, device=device)[100_000:100_027].view(1, 3, 3, 3)
    tensor.requires_grad_(needs_gradient).untyped_storage().resize_(kept_bytes)
    with pytest.raises(ValueError, match=f"`{key.split()[0]}` .*storage"):
        CALLS[key](tensor)


def test_other_arguments_whose_storage_has_shrunk(device):
    def gone(*shape, dtype=torch.float32):
        tensor = torch.ones(1 << 16, *shape, dtype=dtype, device=device)[-1]
        tensor.untyped_storage().resize_(0)
        return tensor

    points = torch.ones(3, 3, device=device)
    for name, call in {
        "out": lambda: inbounds.depth_mask(points, out=gone(3, 3)),
        "output": lambda: inbounds.convolve1d(points, [1, 2], output=gone(3, 3)),
        "weights": lambda: inbounds.convolve1d(points, gone(2)),
        "vertices": lambda: inbounds.rasterize(gone(3, 3), FACES, 4),
        "triangles": lambda: inbounds.rasterize(points, gone(1, 3, dtype=torch.int32), 4),
    }.items():
        with pytest.raises(ValueError, match=f"`{name}` .*storage"):
            call()


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize("key", [key for key in CALLS if key != "depth op"])
@pytest.mark.filterwarnings("ignore")
def test_storage_that_has_shrunk_in_disguise(key, device):
    pair = torch.ones(1 << 20, device=device)[100_000:100_054].view(2, 1, 3, 3, 3)
    tensor, call = pair[0], CALLS[key]
    subclass = tensor.as_subclass(Subclass)
    pair.untyped_storage().resize_(0)
    for disguised in [
        lambda: call(subclass),
        lambda: torch.vmap(call)(pair),
        lambda: torch.func.grad(lambda each: call(each).sum())(tensor),
        lambda: torch.jit.trace(lambda _: call(tensor), torch.ones(1), check_trace=False),
        lambda: inbounds.depth_mask(torch.ones(1, 3, 3, 3, device=device), out=subclass),
    ]:
        # PyTorch's own check comes first where it takes a view.
        with pytest.raises((ValueError, RuntimeError), match="storage"):
            disguised()


def test_a_saved_tensor_whose_storage_has_shrunk(randn):
    x, h = randn(1 << 16)[1000:], randn(3).requires_grad_()
    loss = inbounds.convolve(x, h).sum()
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="storage"):
        loss.backward()


@every_call
def test_tensors_without_values_give_a_shape(key):
    want = CALLS[key](torch.ones(1, 3, 3, 3))
    on_meta = CALLS[key](torch.ones(1, 3, 3, 3, device="meta"))
    with FakeTensorMode(allow_non_fake_inputs=True):
        fake = CALLS[key](torch.ones(1, 3, 3, 3))
    assert on_meta.is_meta and on_meta.shape == fake.shape == want.shape


@every_call
@pytest.mark.filterwarnings("ignore")
def test_sparse_and_nested_tensors_are_refused(key):
    dense = torch.ones(1, 3, 3, 3)
    for tensor in [
        dense.to_sparse(),
        dense.to_sparse_csr(),
        dense.to_mkldnn(),
        torch.nested.nested_tensor([dense[0], dense[0, :2]]),
        torch.nested.nested_tensor([dense[0], dense[0, :2]], layout=torch.jagged),
    ]:
        if key.endswith((" op", "backward")):
            # PyTorch itself refuses some of these.
            with pytest.raises((TypeError, RuntimeError)):
                CALLS[key](tensor)
        else:
            with pytest.raises(TypeError, match=f"`{key.split()[0]}` .*only dense tensors"):
                CALLS[key](tensor)


@every_call
@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_wrappers_give_the_result_of_what_they_wrap(key, randn):
    first, second = randn((1, 3, 3, 3)), randn((1, 3, 3, 3))
    want = CALLS[key](first), CALLS[key](second)
    pair = CALLS[key](TwoTensor(first, second))
    assert_close((pair.a, pair.b), want)
    assert_close(torch.func.functionalize(CALLS[key])(first), want[0])
    assert_close(torch.func.vmap(CALLS[key])(torch.stack([first, second])), torch.stack(want))


@pytest.mark.filterwarnings("ignore")
def test_a_wrapper_that_has_left_its_transform():
    leaked = []
    torch.func.vmap(lambda row: leaked.append(row) or row)(torch.ones(2, 3))
    with pytest.raises(TypeError, match="`x` has escaped from a `vmap`"):
        inbounds.convolve(leaked[0], [1, 2])


def test_numpy_views_that_leave_their_memory():
    owner = np.ones(1 << 16, np.float32)
    beyond = np.lib.stride_tricks.as_strided(owner, (1 << 24,))
    stale = owner[1000:]
    owner.resize(1, refcheck=False)
    mapping = mmap.mmap(-1, 1 << 16)
    unmapped = np.ndarray(100, np.float32, mapping)
    mapping.close()
    for view in (beyond, stale, unmapped):
        with pytest.raises(ValueError, match="`x` .*storage"):
            inbounds.convolve(view, [1, 2])


def test_a_copy_that_is_written_back_has_its_own_memory():
    flags = [["readwrite", "updateifcopy"]]
    with np.nditer(np.ones(3), [], flags, op_dtypes=["f4"], casting="same_kind") as iterator:
        assert inbounds.convolve(iterator.operands[0], [2]).tolist() == [2, 2, 2]


def test_cupy_views_that_leave_their_memory(cupy):
    beyond = cupy.lib.stride_tricks.as_strided(cupy.ones(8, cupy.float32), (1 << 28,), (4,))
    with pytest.raises(ValueError, match="`x` .*storage"):
        inbounds.convolve(beyond, cupy.ones(2, cupy.float32))
