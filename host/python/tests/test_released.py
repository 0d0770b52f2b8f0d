"""What release 0.1.0 promised. Running this file with that release installed wrote `released/`.

One default there is corrected: `method` of `convolve1d` and `correlate1d`, whose FFT was not SciPy's.
"""

import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import inbounds
import inbounds.torch as layers

FOLDER = Path(__file__).with_name("released")
IMAGES = torch.arange(2 * 120.0).reshape(2, 1, 2, 6, 10).sin()


def callables():
    for module in (inbounds, layers):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(item):
                yield path, item
                continue
            for member, function in inspect.getmembers(item, inspect.isfunction):
                is_public = member in ("__init__", "__call__") or not member.startswith("_")
                if is_public and function.__module__.startswith("inbounds"):
                    yield f"{path}.{member}", function


def parameters(function):
    own = inspect.signature(function).parameters.values()
    return [f"{each.kind.name} {each.replace(annotation=each.empty)}" for each in own]


def test_signatures_only_grow():
    now = dict(callables())
    for path, released in json.loads((FOLDER / "signatures.json").read_text()).items():
        current = parameters(now[path])
        positional = [each for each in released if each.startswith("POSITIONAL")]
        assert current[: len(positional)] == positional and set(released) <= set(current), path
        assert all("=" in each for each in set(current) - set(released)), path


def test_classes_keep_their_fields_and_bases():
    assert inbounds.Raster._fields == ("triangle", "depth", "mask")
    assert inbounds.RasterWithBarycentrics._fields == (*inbounds.Raster._fields, "barycentrics")
    assert issubclass(inbounds.DeviceError, RuntimeError)
    assert issubclass(inbounds.KernelError, RuntimeError)


def schemas():
    return {str(each) for each in torch._C._jit_get_all_schemas() if "inbounds::" in each.name}


def test_op_schemas_never_change():
    assert set((FOLDER / "schemas.txt").read_text().splitlines()) <= schemas()


def stored_objects():
    streaming = inbounds.StreamingFilter(np.float32([1, 2, 3]), "same")
    streaming.push(np.float32([4, 5, 6, 7]))
    return {
        "correlation": layers.Correlation(2, 3, 2, 1, 2),
        "function": layers.CorrelationFunction(2, 1, 2, 1, 1),
        "sampler": layers.SpatialCorrelationSampler(1, (3, 5), 2, 1, 1, 2),
        "prepared": inbounds.PreparedFilter(np.linspace(0, 1, 300)),
        "streaming": streaming,
        "raster": inbounds.rasterize([[0, 0, 1], [2, 0, 1], [0, 2, 1]], [[0, 1, 2]], 2),
        "functions": [inbounds.convolve1d, inbounds.depth_mask, layers.spatial_correlation_sample],
    }


def results_of(objects):
    sampler, streaming = objects["sampler"], objects["streaming"]
    results = [objects[name](*IMAGES) for name in ("correlation", "function", "sampler")]
    sampler.patch_size = 7
    results += [sampler(*IMAGES), inbounds.convolve(np.arange(900.0), objects["prepared"])]
    results += [streaming.push(np.float32([8, 9])), streaming.finish(), *objects["raster"]]
    return [torch.as_tensor(result) for result in results]


def test_pickles_load():
    stored, want = pickle.loads((FOLDER / "objects.pickle").read_bytes())
    assert stored["functions"] == stored_objects()["functions"]
    assert_close(results_of(stored), want)


def test_pickles_of_this_release_load():
    again = pickle.loads(pickle.dumps(stored_objects()))
    assert_close(results_of(again), results_of(stored_objects()))


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.correlation = layers.Correlation(1, 1, 1, 1, 1)

    def forward(self, a, b):
        smooth = inbounds.convolve(self.correlation(a, b), a[0, 0, 0, :3], "same")
        gradients = inbounds.cost_volume_backward(a, b, a[:, None, :1], 1)
        faces = torch.tensor([[0, 1, 2]])
        depth = inbounds.rasterize(5 * b[0, 0, :3, :3], faces, 4).depth
        return inbounds.correlate1d(smooth, [1, 2]), *gradients, inbounds.depth_mask(depth)


@pytest.mark.filterwarnings("ignore")
def test_exported_programs_load():
    program = torch.export.load(FOLDER / "program.pt2")
    assert_close(program.module()(*IMAGES), Network()(*IMAGES))


if __name__ == "__main__":
    signatures = (f'"{path}": {json.dumps(parameters(each))}' for path, each in callables())
    (FOLDER / "signatures.json").write_text("{\n" + ",\n".join(signatures) + "\n}\n")
    (FOLDER / "schemas.txt").write_text("".join(f"{each}\n" for each in sorted(schemas())))
    stored = stored_objects(), results_of(stored_objects())
    (FOLDER / "objects.pickle").write_bytes(pickle.dumps(stored))
    exported = torch.export.export(Network(), tuple(image.clone() for image in IMAGES))
    for node in exported.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(exported, FOLDER / "program.pt2")
