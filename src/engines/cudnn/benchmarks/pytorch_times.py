"""Time PyTorch's autotuned cuDNN convolutions beside the results of `kernelgold bench`.

This checks that the `cudnn` engine is a representative baseline. It needs a GPU and PyTorch.
Usage: pytorch_times.py GOLDEN_DIRECTORY RESULTS_JSON...
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import geometric_mean, median

import h5py
import torch

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
LAYOUTS = {"nchw": torch.contiguous_format, "nhwc": torch.channels_last}
# Keeps the stream busy while the timed calls are queued, as the harness does.
HOLD_CYCLES = 400_000


def measure_ns(run: Callable[[], object]) -> float:
    run()
    times = []
    for _ in range(9):
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(HOLD_CYCLES)
        start.record()
        run()
        stop.record()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(stop) * 1e6)
    return median(times)


@cache
def measure_golden(path: Path, layout: str) -> tuple[float, float]:
    """The time with the bias and without it. Padding must be equal at both ends of an axis."""
    with h5py.File(path) as golden:
        problem = json.loads(golden.attrs["case"])["problem"]
    x, weights, bias = (
        torch.rand(tensor["shape"], dtype=DTYPES[tensor["dtype"]], device="cuda") * 2 - 1
        for tensor in problem["inputs"]
    )
    x, weights = (tensor.contiguous(memory_format=LAYOUTS[layout]) for tensor in (x, weights))
    defaults = {"strides": 1, "pads_begin": 0, "dilations": 1, "groups": 1}
    options = [problem["attributes"].get(name, default) for name, default in defaults.items()]
    return (
        measure_ns(lambda: torch.conv2d(x, weights, bias, *options)),
        measure_ns(lambda: torch.conv2d(x, weights, None, *options)),
    )


def main() -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    speedups = defaultdict(list)
    for results_path in sys.argv[2:]:
        for result in json.loads(Path(results_path).read_text())["results"]:
            if result["op"] != "conv" or "time_ns" not in result:
                continue
            path = Path(sys.argv[1], result["suite"], f"{result['case']}.h5")
            key = tuple(result[field] for field in ("engine", "suite", "dtype", "layout"))
            times = measure_golden(path, result["layout"])
            speedups[key].append([time / result["time_ns"] for time in times])
    print("Speed over PyTorch's, geometric mean (minimum): with its bias addition, and without")
    for key, ratios in sorted(speedups.items()):
        columns = zip(*ratios, strict=True)
        print(*key, *(f"{geometric_mean(column):.2f} ({min(column):.2f})" for column in columns))


if __name__ == "__main__":
    main()
