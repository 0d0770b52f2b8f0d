"""NumPy's assertions with `strict`, which its oldest supported version lacks."""

import numpy as np


def with_strict(assertion):
    def check(got, want, *arguments, strict=False, **options):
        if strict:
            assert np.shape(got) == np.shape(want)
            assert np.asarray(got).dtype == np.asarray(want).dtype
        assertion(got, want, *arguments, **options)

    return check


assert_allclose = with_strict(np.testing.assert_allclose)
assert_array_equal = with_strict(np.testing.assert_array_equal)
