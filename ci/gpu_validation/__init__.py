"""ci/gpu and ci/gpu-bundle. On the GPU machine this has only Python's standard library."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUNDLE_NAME = "kernelgold-gpu"
DEFAULT_BUNDLE = ROOT / "dist" / f"{BUNDLE_NAME}.tar.xz"
# What `kernelgold generate` imports.
WHEELS = ["h5py", "ml_dtypes", "msgspec", "numpy", "rich", "threadpoolctl", "xxhash"]
