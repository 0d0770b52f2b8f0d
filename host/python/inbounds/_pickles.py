"""Keeps the modules that pickles of release 0.1.0 name importable."""

import sys

# All that a pickle takes from them is public, so the package itself can stand for each.
for old in ("_api", "_filters", "_meshes", "_ndimage", "_streaming"):
    sys.modules[f"inbounds.{old}"] = sys.modules["inbounds"]
