"""Keeps the modules that pickles of release 0.1.0 name importable."""

import sys

from inbounds._ops import rasterize
from inbounds._ops.convolve import ndimage, streaming, taps

MOVED = {"_filters": taps, "_meshes": rasterize, "_ndimage": ndimage, "_streaming": streaming}

sys.modules.update({f"inbounds.{old}": module for old, module in MOVED.items()})
