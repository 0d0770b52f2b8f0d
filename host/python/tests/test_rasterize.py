"""The z-buffer and its preset. The Rust tests compare the kernels with an exact reference."""

import threading

import numpy as np
import pytest
import torch
from assertions import assert_array_equal
from torch.testing import assert_close

import inbounds

CORNER = np.array([[0, 0, 1], [3, 0, 4], [0, 3, 7]], np.float32)
ONE = np.array([[0, 1, 2]], np.int32)
BAD = "triangle 1 has vertex index -1, but there are 3 vertices"
EDGES = [(0, 1), (1, 2), (2, 0)]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def soup(rng, views=2, count=40, side=24):
    centres = rng.uniform(0, side, (views, count, 1, 3))
    vertices = (centres + rng.uniform(-5, 5, (views, count, 3, 3))).reshape(views, -1, 3)
    return vertices.astype(np.float32), np.arange(3 * count).reshape(-1, 3)


def assert_same(got, want):
    assert len(got) == len(want)
    for one, other in zip(got, want, strict=True):
        assert_array_equal(one, other, strict=True)


def drawn(backend, *arguments, function=inbounds.rasterize, **options):
    def made(value):
        return backend.make(value) if isinstance(value, np.ndarray) else value

    arguments, options = list(map(made, arguments)), {key: made(options[key]) for key in options}
    results = function(*arguments, **options, **backend.options)
    assert all(type(each) is type(arguments[0]) for each in results)
    return [backend.to_numpy(each) for each in results]


def test_known_values(backend):
    want = [
        np.int32([[0, 0, 0], [0, 0, -1]]),
        np.float32([[1, 2, 3], [3, 4, np.inf]]),
        np.array([[True] * 3, [True, True, False]]),
    ]
    assert_same(drawn(backend, CORNER, ONE, (2, 3)), want)
    *rest, weights = drawn(backend, CORNER, ONE, (2, 3), barycentrics=True)
    assert_same([*rest, weights[1, 1:]], [*want, np.float32([[1 / 3] * 3, [0] * 3])])
    depth = drawn(backend, CORNER, ONE, (2, 3), depth="flat", nearest="max")[1]
    assert depth.tolist() == [[4, 4, 4], [4, 4, -np.inf]]


def test_the_fields_have_names():
    assert inbounds.rasterize(CORNER, ONE, 1)._fields == ("triangle", "depth", "mask")
    assert inbounds.rasterize(CORNER, ONE, 1, barycentrics=True).barycentrics.shape == (1, 1, 3)


def test_a_batch_is_its_views(backend, rng):
    (vertices, triangles), flags = soup(rng), rng.random((2, 40)) < 0.6
    for points, visible in [(vertices, flags), (vertices, flags[0]), (vertices[0], flags)]:
        got = drawn(backend, points, triangles, (20, 24), visible=visible, barycentrics=True)
        for view, shown in enumerate(np.broadcast_to(visible, flags.shape)):
            each = np.broadcast_to(points, vertices.shape)[view]
            want = inbounds.rasterize(each, triangles[shown], (20, 24), barycentrics=True)
            index = np.int32([*np.flatnonzero(shown), -1])[want.triangle]
            assert_same([image[view] for image in got], [index, *want[1:]])


def test_unusual_forms_give_the_same_result(backend, rng):
    (vertices, triangles), flags = soup(rng), rng.random(40) < 0.6
    vertices = vertices.astype(np.float16).astype(np.float32)
    want = drawn(backend, vertices, triangles, (20, 24), visible=flags)
    forms = [(vertices, triangles.astype(dtype), flags) for dtype in INTEGERS]
    forms += [(vertices.astype(dtype), triangles, flags) for dtype in ("float16", "float64")]
    forms += [(vertices, triangles, flags * value) for value in (256, -1, 0.25)]
    forms += [(vertices, triangles.tolist(), flags.tolist())]
    forms += [(np.asfortranarray(vertices), np.asfortranarray(triangles), flags.repeat(2)[::2])]
    for points, indices, visible in forms:
        assert_same(drawn(backend, points, indices, [np.int64(20), 24], visible=visible), want)


def test_numpy_forms():
    want = inbounds.rasterize(CORNER, ONE, 3)
    assert_same(inbounds.rasterize(CORNER.astype(">f4"), ONE.astype(">i8"), (3, 3)), want)
    assert_same(
        inbounds.rasterize(CORNER.astype(int).tolist(), [(0, 1, 2)], np.array([3, 3])), want
    )
    assert_same(inbounds.rasterize(CORNER[::-1], 2 - ONE, 3), want)


def test_empty_input(backend):
    for vertices, triangles in [(CORNER, ONE[:0]), (CORNER, []), (CORNER[:0], ONE[:0])]:
        triangle, depth, mask = drawn(backend, vertices, triangles, (1, 2))
        assert (triangle == -1).all() and np.isposinf(depth).all() and mask.tolist() == [[0, 0]]
    assert drawn(backend, CORNER[None][:0], ONE, (4, 5))[0].shape == (0, 4, 5)
    assert drawn(backend, CORNER, ONE, (0, 5))[0].shape == (0, 5)


def face_model(rng, views=2, side=16):
    """Vertices on quarters of a pixel, which put many samples on edges and tie many depths."""
    s2d = np.round(4 * soup(rng, views, 60, side)[0].transpose(0, 2, 1)) / 4
    tri = np.append(np.arange(180).reshape(-1, 3), [[180] * 3], axis=0).T.astype(np.float32)
    return s2d, tri, (rng.random((views, 61)) < 0.8).astype(np.float32)


def face_model_formula(s2d, tri, visible, side):
    result, nearest = np.full((side, side), tri.shape[1] - 1, np.int32), np.full((side, side), -1e9)
    rows, columns = np.indices((side, side))
    for index in np.flatnonzero(visible[:-1]):
        r, c, z = s2d[:, tri[:, index].astype(int)].astype(float)
        edges = np.array(
            [(c[j] - c[i]) * (rows - r[i]) - (r[j] - r[i]) * (columns - c[i]) for i, j in EDGES]
        )
        if min(*r, *c) > -1 and max(*r, *c) < side and edges.sum(axis=0).any():
            wins = ((edges >= 0).all(axis=0) | (edges <= 0).all(axis=0)) & (z.sum() > nearest)
            result[wins], nearest[wins] = index, z.sum()
    return result, (result != tri.shape[1] - 1).astype(np.float32)


def test_zbuffertri(backend, rng):
    s2d, tri, visible = face_model(rng)
    batch = drawn(backend, s2d, tri, visible, 16, function=inbounds.zbuffertri)
    for view, indices in enumerate([tri.astype(np.int64), tri.astype(np.float16)]):
        want = face_model_formula(s2d[view], tri, visible[view], 16)
        assert 0.2 < want[1].mean() < 0.9
        assert_same([image[view] for image in batch], want)
        mesh = (s2d[view], indices, visible[view] > 0)
        assert_same(drawn(backend, *mesh, 16, function=inbounds.zbuffertri), want)
    assert inbounds.zbuffertri(s2d[0], tri, visible[0])[0].shape == (224, 224)


def test_a_bad_index_is_raised_by_the_call(backend):
    triangles = np.int64([[0, 1, 2], [0, -1, 2], [3, 3, 3]])
    with pytest.raises(IndexError, match=BAD):
        drawn(backend, CORNER, triangles, 2)
    with pytest.raises(IndexError, match=BAD):
        drawn(backend, CORNER.T, triangles.T, [1, 1, 1], function=inbounds.zbuffertri)
    with pytest.raises(IndexError, match=r"triangle 0 has vertex index 0\.5, which names no"):
        drawn(backend, CORNER.T, triangles.T / 2, [1, 1, 1], function=inbounds.zbuffertri)
    assert drawn(backend, CORNER, triangles, 1, visible=[1, 0, 0])[0] == 0


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"vertices": CORNER[:, :2]}, ValueError, r"`vertices` has shape \(3, 2\), but must be"),
        ({"vertices": CORNER[None, None]}, ValueError, r"must be \(V, 3\) or \(B, V, 3\)"),
        ({"vertices": CORNER * 1j}, TypeError, "`vertices` is complex64, but must be real"),
        ({"triangles": ONE[0]}, ValueError, r"`triangles` has shape \(3,\), but must be \(T, 3\)"),
        ({"triangles": ONE * 1.0}, TypeError, "`triangles` is float64, but must be of an integer"),
        ({"visible": [1, 1]}, ValueError, r"`visible` has shape \(2,\), but must be \(1,\) or"),
        ({"vertices": CORNER[None].repeat(2, 0), "visible": [[1]] * 3}, ValueError, "has 3 views"),
        ({"size": (1, 2, 3)}, TypeError, "`size` is .* but must be one integer or two"),
        ({"size": (32769, 1)}, ValueError, "must lie between 0 and 32768"),
        ({"depth": "smooth"}, ValueError, "must be 'interpolated' or 'flat'"),
        ({"nearest": None}, ValueError, "`nearest` is None, but must be 'min' or 'max'"),
    ],
)
def test_bad_arguments(backend, changes, error, message):
    arguments = {"vertices": CORNER, "triangles": ONE, "size": 2} | changes
    with pytest.raises(error, match=message):
        drawn(backend, arguments.pop("vertices"), **arguments)


def tensors(device, *arrays):
    return [torch.from_numpy(array).to(device) for array in arrays]


def test_opcheck(device, rng):
    import inbounds.torch  # noqa: F401

    vertices, triangles, flags = tensors(device, *soup(rng), rng.random(40) < 0.5)
    vertices.requires_grad_()
    for op, arguments in [
        ("rasterize", (vertices, triangles, None, 5, 7, False, False, False, True)),
        ("rasterize", (vertices[0], triangles, flags, 5, 7, True, True, True, False)),
        ("zbuffertri", (*tensors(device, *face_model(rng)), 16, True)),
    ]:
        results = torch.library.opcheck(getattr(torch.ops.inbounds, op).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


def test_one_compiled_graph_serves_all_shapes(device, rng):
    def render(vertices, triangles, like, *face):
        image = inbounds.rasterize(2 * vertices, triangles, like.shape, barycentrics=True)
        return *image, inbounds.zbuffertri(*face, like.shape[0])[1] + 1

    torch.compiler.reset()
    compiled = torch.compile(render, fullgraph=True, dynamic=True, backend="aot_eager")
    for turn, (views, count, size) in enumerate([(2, 40, (20, 24)), (5, 33, (17, 30))]):
        mesh, face = tensors(device, *soup(rng, views, count)), face_model(rng, views + 2)
        arguments = (*mesh, torch.empty(size), *tensors(device, *face))
        with torch.compiler.set_stance("fail_on_recompile" if turn else "default"):
            assert_close(compiled(*arguments), render(*arguments), rtol=0, atol=0)


def test_a_compiled_function_may_cull_triangles(device, rng):
    def render(vertices, triangles, keep):
        return inbounds.rasterize(vertices, triangles[keep], (20, 24))

    arguments = tensors(device, *soup(rng), rng.random(40) < 0.5)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        got = torch.compile(render, fullgraph=True, backend="aot_eager")(*arguments)
    assert_close(got, render(*arguments), rtol=0, atol=0)


def test_a_size_may_be_an_array_with_no_axes():
    assert inbounds.rasterize(CORNER, ONE, np.array(4)).mask.shape == (4, 4)


def test_no_result_has_a_gradient_or_is_autocast(device, rng):
    vertices, triangles = tensors(device, *soup(rng))
    want = inbounds.rasterize(vertices, triangles, 24)
    with torch.autocast(device, torch.bfloat16):
        got = inbounds.rasterize(torch.nn.Parameter(vertices), triangles, 24)
        through_op = torch.compile(inbounds.rasterize, backend="eager")(vertices, triangles, 24)
    assert_close([got, through_op], [want, want], rtol=0, atol=0)
    assert not got.depth.requires_grad


def test_without_validation_the_call_does_not_wait(cuda):
    vertices, good, bad = tensors(cuda, CORNER, ONE, np.int32([[0, 1, 2], [0, -1, 2]]))
    inbounds.rasterize(vertices, bad[:1], 1, validate=False)
    torch.cuda._sleep(500_000_000)
    image = inbounds.rasterize(vertices, bad, 1, validate=False)
    assert not torch.cuda.current_stream().query(), "the call waited"
    assert image.triangle.item() == 0
    with pytest.raises(IndexError, match=BAD):
        inbounds.rasterize(vertices, good, 1)
    assert inbounds.rasterize(vertices, good, 1).mask.item()


@pytest.mark.parametrize("side", [4, 24, 1200])
def test_graph_capture(cuda, rng, side):
    def render():
        image = inbounds.rasterize(vertices, triangles, side, barycentrics=True)
        return *image, *inbounds.zbuffertri(vertices.mT, triangles.T, flags, side)

    vertices, triangles, flags = tensors(cuda, *soup(rng), np.ones(40))
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = render()
    for _ in range(2):
        vertices.copy_(torch.from_numpy(soup(rng, side=side)[0]))
        graph.replay()
        assert_close(captured, render(), rtol=0, atol=0)
    triangles[7, 2] = 120
    graph.replay()
    with pytest.raises(IndexError, match="triangle 7 has vertex index 120"):
        inbounds.synchronize()
    inbounds.synchronize()


def test_a_pending_error_does_not_break_a_capture(cuda):
    vertices, bad = tensors(cuda, CORNER, np.int32([[0, 1, 2], [0, -1, 2]]))
    inbounds.rasterize(vertices, bad, 1, validate=False)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        image = inbounds.rasterize(vertices, bad[:1], 1)
    with pytest.raises(IndexError, match=BAD):
        inbounds.synchronize()
    graph.replay()
    assert image.depth.item() == 1


def test_each_thread_gets_its_own_error(cuda):
    def work(index):
        vertices, triangles = tensors(cuda, CORNER, np.int32([[0, 1, index]]))
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(100):
                try:
                    seen[index].add(inbounds.rasterize(vertices, triangles, 1).triangle.item())
                except IndexError as error:
                    seen[index].add(str(error).split(",")[0])

    seen = {index: set() for index in (2, 5, 6)}
    threads = [threading.Thread(target=work, args=(index,)) for index in seen]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert seen == {2: {0}} | {i: {f"triangle 0 has vertex index {i}"} for i in (5, 6)}


@pytest.mark.parametrize("count", [1000, 100_000, 1_000_000])
@pytest.mark.parametrize("side", [224, 1024, 3238])
def test_memory_is_as_documented(cuda, count, side):
    vertices = torch.zeros(count // 2, 3, device=cuda)
    triangles = torch.zeros(count, 3, dtype=torch.int32, device=cuda)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
    results = inbounds.rasterize(vertices, triangles, side)
    peak = torch.cuda.memory_stats()["requested_bytes.all.peak"] - before
    temporary = peak - sum(image.nbytes for image in results)
    snapped = 16 * len(vertices) if side**2 > 4.5 * count else 0
    assert temporary == pytest.approx(8 * side**2 + snapped + 32 * count, rel=0.02)
