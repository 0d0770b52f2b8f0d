"""The lookups as functions: values, gradients, unusual input and errors."""

import formulas
import numpy as np
import pytest
import torch
from torch.testing import assert_close

import inbounds

SHAPES = {
    "pyramid_lookup": [(2, 5, 5, 11), (2, 5, 9, 14), (2, 2, 5, 11)],
    "row_lookup": [(2, 5, 3, 37), (2, 5, 3, 14), (2, 2, 3, 37)],
    "volume_lookup": [(2, 3, 14, 3, 7), (2, 1, 3, 7)],
}
each_lookup = pytest.mark.parametrize("name", SHAPES)


def inputs(name, randn, dtype=torch.float32):
    *features, coords = (randn(shape, dtype) for shape in SHAPES[name])
    return [*features, 5 + 4 * coords.to(torch.promote_types(dtype, torch.float32)).add(1e-3)]


@each_lookup
def test_every_kind_of_array(name, backend, rng):
    arrays = [4 * rng.random(shape, np.float32) for shape in SHAPES[name]]
    want = getattr(formulas, name)(*map(torch.from_numpy, arrays), 3, 2)
    given = list(map(backend, arrays))
    got = getattr(inbounds, name)(*given, 3, 2, **backend.options)
    assert_close(torch.from_numpy(backend.read(got, given[0])), want)


@each_lookup
@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16, torch.float, torch.double], ids=str)
def test_values_and_gradients(name, dtype, randn):
    given = [each.requires_grad_() for each in inputs(name, randn, dtype)]
    exact = [each.detach().double().requires_grad_() for each in given]
    got, want = getattr(inbounds, name)(*given, 3, 5), getattr(formulas, name)(*exact, 3, 5)
    assert got.dtype == given[-1].dtype and got.is_contiguous()
    upstream = randn(got.shape, got.dtype)
    results = got, *torch.autograd.grad(got, given, upstream)
    for own, right in zip(
        results, (want, *torch.autograd.grad(want, exact, upstream.double())), strict=True
    ):
        tolerance = (
            16 * torch.finfo(dtype if dtype.itemsize > 2 else torch.half).eps
            + torch.finfo(dtype).eps
        )
        assert (own - right).abs().max() < tolerance * right.abs().max()


@each_lookup
def test_gradcheck(name, randn):
    given = [each.requires_grad_() for each in inputs(name, randn, torch.double)]
    function = getattr(inbounds, name)
    assert torch.autograd.gradcheck(
        lambda *arrays: function(*arrays, 2, 1),
        given,
        nondet_tol=1e-12,
        fast_mode=True,
        check_forward_ad=True,
    )


@each_lookup
def test_only_the_gradients_that_are_asked_for(name, randn):
    for position in range(len(SHAPES[name])):
        given, seen = inputs(name, randn), []

        class Watch(torch.utils._python_dispatch.TorchDispatchMode):
            def __torch_dispatch__(self, op, types, arguments, keywords=None, seen=seen):
                seen.append(str(op))
                return op(*arguments, **keywords or {})

        given[position].requires_grad_()
        loss = getattr(inbounds, name)(*given, 2, 1).sum()
        with Watch():
            loss.backward()
        assert sum("lookup_gradient" in op for op in seen) == 1


@each_lookup
def test_torch_func(name, randn):
    *features, coords = inputs(name, randn, torch.double)

    def curvature(library):
        def loss(first):
            return getattr(library, name)(first, *features[1:], coords, 2, 1).square().sum()

        return torch.func.grad(lambda x: torch.func.grad(loss)(x).square().sum())(features[0])

    assert_close(curvature(inbounds), curvature(formulas))
    result = getattr(inbounds, name)(features[0].requires_grad_(), *features[1:], coords, 2, 1)
    (gradient,) = torch.autograd.grad(result.square().sum(), features[0], create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivatives"):
        gradient.sum().backward()


def test_autocast_leaves_a_transformed_lookup_alone(randn, device):
    given = inputs("pyramid_lookup", randn)
    with torch.autocast(device):
        got = torch.func.vmap(lambda a: inbounds.pyramid_lookup(a, *given[1:], 2, 1))(
            given[0][None]
        )
    assert_close(got[0], inbounds.pyramid_lookup(*given, 2, 1))


def test_deterministic_gradients_repeat(randn):
    a, b, coords = (
        randn((2, 40, 40, 48)),
        randn((2, 40, 8, 8)).requires_grad_(),
        randn((2, 2, 40, 48)),
    )
    result = inbounds.pyramid_lookup(a, b, coords + 4, 2, 2)
    torch.use_deterministic_algorithms(True)
    try:
        first, *others = (
            torch.autograd.grad(result, b, result, retain_graph=True)[0] for _ in range(4)
        )
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(torch.equal(first, other) for other in others)


@each_lookup
def test_any_coordinate_is_safe(name, randn):
    *features, coords = inputs(name, randn)
    clean = getattr(inbounds, name)(*features, coords, 3, 2)
    coords[0, 0, 0, :5] = torch.tensor([1e30, -1e30, torch.inf, -torch.inf, torch.nan])
    clean[0, :, 0, :4], clean[0, :, 0, 4] = 0, torch.nan
    result = getattr(inbounds, name)(*(each.requires_grad_() for each in features), coords, 3, 2)
    assert_close(result, clean, equal_nan=True)
    gradients = torch.autograd.grad(result, features, torch.ones_like(result))
    assert all(each.isfinite().all() for each in gradients)


@each_lookup
def test_unusual_forms_give_the_same(name, randn):
    *features, coords = inputs(name, randn)
    function, coords = getattr(inbounds, name), coords.round()
    want = function(*features, coords, 2, 1)
    turned = [each.movedim(1, -1).contiguous().movedim(-1, 1) for each in features]
    for other in (coords.long(), coords.double(), coords.half(), coords.mT.contiguous().mT):
        assert torch.equal(function(*turned, other, np.int64(2), 1), want)
    assert function(*(each[:0] for each in (*features, coords)), 2, 1).shape == (0, *want.shape[1:])


@pytest.mark.parametrize(
    "change, error, message",
    [
        ({"levels": 4}, ValueError, "`levels` is 4, but a map of 7 x 9 has room for only 3"),
        ({"levels": 0}, ValueError, "`levels` is 0, but must lie between 1 and 28"),
        ({"radius": 1.5}, TypeError, "`radius` is 1.5, but must be one integer"),
        (
            {"b": torch.ones(1, 3, 7, 9)},
            ValueError,
            r"`b` has shape \(1, 3, 7, 9\), but a partner",
        ),
        ({"b": torch.ones(1, 2, 7, 9).half()}, TypeError, "`b` is torch.float16, but `a` is"),
        ({"a": torch.ones(1, 2, 7, 9).int()}, TypeError, "`a` is torch.int32, but must be one of"),
        ({"coords": torch.ones(1, 7, 9, 2)}, ValueError, r"`coords` has shape \(1, 7, 9, 2\)"),
        ({"coords": torch.ones(1, 2, 9, 7)}, ValueError, r"`coords` has shape \(1, 2, 9, 7\)"),
        ({"coords": torch.ones(1, 2, 7, 9) * 1j}, TypeError, "`coords` is torch.complex64"),
        ({"b": torch.ones(()).expand(1, 2, 1 << 14, 1 << 14)}, ValueError, "`b`.*134217728"),
    ],
)
def test_errors(change, error, message):
    good = dict.fromkeys(("a", "b", "coords"), torch.ones(1, 2, 7, 9)) | {"levels": 3}
    with pytest.raises(error, match=message):
        inbounds.pyramid_lookup(**good | change)


def test_the_ops_pass_opcheck(randn):
    import inbounds.torch  # noqa: F401

    ops, (a, b, coords) = torch.ops.inbounds, inputs("pyramid_lookup", randn)
    cells = [ops.pyramid(each, levels, False).requires_grad_() for each, levels in ((a, 1), (b, 2))]
    outlines = [each.new_empty(0, *each.shape) for each in (a, b)]
    volume = [each.requires_grad_() for each in inputs("volume_lookup", randn)]
    for op, arguments in [
        (ops.pyramid, (b.requires_grad_(), 2, False)),
        (ops.lookup, (*cells, *outlines, coords.requires_grad_(), 1, 2, False, True)),
        (ops.volume_lookup, (*volume, 1, 2)),
    ]:
        assert set(torch.library.opcheck(op, arguments).values()) == {"SUCCESS"}
    with pytest.raises(ValueError, match="`pyramid` has shape"):
        ops.lookup(*cells, *outlines, coords, 1, 3, False, True)
