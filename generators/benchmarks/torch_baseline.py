"""What a kernel author would write without kernelgold: `arm-large-conv` in a PyTorch script.

    python torch_baseline.py check          fill, float64 reference, f32 run, assert_close
    python torch_baseline.py generate DIR   fill, float64 reference, write HDF5 files into DIR
    python torch_baseline.py recheck DIR    read those files, f32 run, assert_close

It needs torch and h5py. From kernelgold it uses only the suite's shapes.
"""

import argparse
import collections
import contextlib
import time
import tomllib
from pathlib import Path

SUITE = Path(__file__).parents[2] / "golden" / "arm-large-conv.toml"
TENSOR_NAMES = ("x", "weights", "bias", "y")
seconds = collections.Counter()


@contextlib.contextmanager
def time_stage(name):
    start = time.perf_counter()
    yield
    seconds[name] += time.perf_counter() - start


with time_stage("import"):
    import h5py
    import torch


def iter_layers():
    for entry in tomllib.loads(SUITE.read_text())["cases"]:
        for row in entry["rows"]:
            yield dict(zip(entry["columns"], row, strict=True))


def run_convolution(layer, *operands):
    options = {"stride": layer["strides"], "padding": layer["pads"], "groups": layer["groups"]}
    return torch.nn.functional.conv2d(*operands, **options)


def make_tensors(layer):
    weights = (layer["filters"], layer["shape"][1] // layer["groups"], *layer["window"])
    with time_stage("fill"):
        shapes = (layer["shape"], weights, weights[:1])
        operands = [torch.empty(shape).uniform_(-1, 1) for shape in shapes]
    with time_stage("reference"):
        return *operands, run_convolution(layer, *(operand.double() for operand in operands))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=("check", "generate", "recheck"))
    parser.add_argument("directory", type=Path, nargs="?", default=Path())
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    options.directory.mkdir(parents=True, exist_ok=True)
    for index, layer in enumerate(iter_layers()):
        path = options.directory / f"{index}.h5"
        if options.job == "recheck":
            with time_stage("read"), h5py.File(path) as file:
                tensors = [torch.from_numpy(file[name][...]) for name in TENSOR_NAMES]
        else:
            tensors = make_tensors(layer)
        if options.job == "generate":
            with time_stage("write"), h5py.File(path, "w") as file:
                file.update(zip(TENSOR_NAMES, (tensor.numpy() for tensor in tensors), strict=True))
            continue
        with time_stage("run"):
            actual = run_convolution(layer, *tensors[:3])
        with time_stage("compare"):
            torch.testing.assert_close(actual, tensors[3].float(), rtol=1e-3, atol=1e-3)
    stages = ", ".join(f"{name} {value:.2f}" for name, value in seconds.items())
    print(f"{seconds.total():.2f} s summed ({stages})")


if __name__ == "__main__":
    main()
