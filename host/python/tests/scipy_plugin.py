"""A pytest plugin that runs SciPy's own tests on our functions. `test_scipy_suite.py` starts it."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
import scipy.ndimage
import scipy.signal
from scipy._lib._array_api import xp_capabilities_table

import inbounds

# SciPy's Prewitt and Laplace filters call the last of these.
SWAPPED = [
    *((scipy.signal, inbounds.signal, name) for name in inbounds.signal.__all__),
    *((scipy.ndimage, inbounds.ndimage, name) for name in inbounds.ndimage.__all__),
    (scipy.ndimage._filters, inbounds.ndimage, "correlate1d"),
]

# The tests that call them. The others are of other functions.
SELECTED = re.compile(
    r"signaltools.py::(Test(Convolve|Correlate|FFTConvolve|OAConvolve|AllFreqConvolves|Resample)"
    r"|test_correlation_lags|test_convolve_longdtype)"
    r"|upfirdn.py::"
    r"|filters.py::.*test_\w*(correlate|convolve|gauss|prewitt|sobel|laplace|extend|multiple_modes"
    r"|orders|uniform|filter_axes|filter_tuple|filter_invalid|valid_origins|gh_5430|byte_order)"
)

EXCLUDED = {
    r"test_gauss03": "it needs weights in float64, and for float32 input we round them to float32",
    r"test_gaussian_filter_float16": "it expects float16 to be refused, and we filter it",
    r"test_fft_nan": "it expects a warning that the FFT has spread a NaN, and ours does not spread it",
    r"test_convolve_longdtype_input": "a GPU has no long double, so we refuse it",
}

calls = Counter()


def counted(module, name):
    def call(*arguments, **options):
        calls[f"{module.__name__}.{name}"] += 1
        return getattr(module, name)(*arguments, **options)

    call.__name__ = name
    return call


def pytest_configure():
    """Comes before collection, in which the test modules import the functions by name."""
    table = xp_capabilities_table
    for module, own, name in SWAPPED:
        original, ours = getattr(module, name), counted(own, name)
        if original in table:
            table[ours] = table[original]
        setattr(module, name, ours)


def name_of(item):
    """Outside its own folder, a test's `nodeid` lacks its file."""
    return f"{item.path.name}::{item.nodeid.partition('::')[2]}"


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if SELECTED.search(name_of(item))]
    for pattern, reason in EXCLUDED.items():
        matches = [item for item in items if re.search(pattern, name_of(item))]
        if not matches:
            raise pytest.UsageError(f"no test matches the exclusion {pattern}")
        for item in matches:
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_sessionfinish():
    Path(os.environ["INBOUNDS_CALL_COUNTS"]).write_text(json.dumps(calls))
