"""Dispatches the requests of ../bridge.cpp to a Python engine."""

import ctypes
import json
import math
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, get_args

import numpy as np
from threadpoolctl import threadpool_limits

from .engine import (
    AlgorithmClass,
    Buffers,
    Declaration,
    Engine,
    Function,
    IntegerRounding,
    Invalid,
    Options,
    Plan,
    Unsupported,
)
from .operators import Activation, Arithmetic, Conv, Pool, PoolKind, Split, Window
from .tensor import Tensor, map_memory

OK, UNSUPPORTED, INVALID, FAILED = range(4)  # kg_status
RequestCallback = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
StepCallback = ctypes.CFUNCTYPE(ctypes.c_void_p)
Fields = dict[str, Any]


def print_traceback(error: BaseException) -> str:
    """Prints the traceback from the engine's first frame on, and returns its last line."""
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).parent == Path(__file__).parent:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    return f"{type(error).__name__}: {error}".splitlines()[0]


def _convert_lists(fields: Fields) -> Fields:
    return {key: tuple(item) if isinstance(item, list) else item for key, item in fields.items()}


def _make_operator(
    problem: Fields, inputs: list[Tensor], outputs: list[Tensor]
) -> Conv | Pool | Split:
    fields = _convert_lists(problem["fields"])
    fields["attributes"] = _convert_lists(problem["attributes"])
    if problem["op"] == "split":
        return Split(inputs[0], tuple(outputs), **fields)
    low, high = fields["activation"]
    clamp = Activation(-math.inf if low is None else low, math.inf if high is None else high)
    fields |= {
        "window": Window(**_convert_lists(fields["window"])),
        "activation": None if low is None and high is None else clamp,
        "precision": get_args(Arithmetic)[fields["precision"]],
    }
    if problem["op"] == "pool":
        return Pool(inputs[0], outputs[0], **fields | {"kind": get_args(PoolKind)[fields["kind"]]})
    return Conv(inputs[0], inputs[1], inputs[2] if inputs[2:] else None, outputs[0], **fields)


def _serialize_declaration(declaration: Declaration) -> Fields:
    fields = dict(vars(declaration))
    for key, default in vars(Declaration()).items():
        if isinstance(default, int):  # This accepts NumPy scalars and any truth value.
            fields[key] = type(default)(fields[key])
    fields["tile"] = [int(extent) for extent in declaration.tile]
    if len(declaration.tile) != 3:
        raise ValueError(f"the declared tile {declaration.tile} must have 3 extents")
    for key, names in (
        ("algorithm_class", get_args(AlgorithmClass)),
        ("arithmetic", get_args(Arithmetic)),
        ("integer_rounding", get_args(IntegerRounding)),
    ):
        if fields[key] not in names:
            raise ValueError(f"the declared {key} {fields[key]!r} is none of {', '.join(names)}")
        fields[key] = names.index(fields[key])
    return fields


@dataclass
class _PlanRecord:
    plan: Plan
    inputs: list[Tensor]
    outputs: list[Tensor]
    steps: Fields  # Keeps the callbacks alive.


class Bridge:
    def __init__(self, make_engine: Callable[[Options], Engine]) -> None:
        self._make_engine = make_engine
        self._plans: dict[int, _PlanRecord] = {}
        self._plan_ids = count()
        self.request_callback = RequestCallback(self._handle_request)

    def _store_text(self, text: str) -> int:
        """Returns the address of a copy of `text` that is valid until the next call."""
        self._text = ctypes.create_string_buffer(text.encode(errors="replace"))
        return ctypes.addressof(self._text)

    # ctypes would print and discard an exception that left a callback, even SystemExit.
    def _handle_request(self, request: bytes) -> int:
        try:
            call, arguments = json.loads(request)
            response = json.dumps([OK, getattr(self, call)(**arguments)], ensure_ascii=False)
        except (Unsupported, Invalid) as error:
            status = INVALID if isinstance(error, Invalid) else UNSUPPORTED
            response = json.dumps([status, str(error)], ensure_ascii=False)
        except BaseException as error:
            response = json.dumps([FAILED, print_traceback(error)], ensure_ascii=False)
        return self._store_text(response)

    def _wrap_step(self, step: Callable[[], object]) -> Any:
        def call() -> int | None:
            try:
                step()
            except BaseException as error:
                return self._store_text(print_traceback(error))
            return None

        return StepCallback(call)

    def open(self, **options: Any) -> Fields:
        engine_options = Options(**options)
        # This limits BLAS and OpenMP. The engine must limit any other thread pool.
        threadpool_limits(engine_options.threads)
        engine = self._engine = self._make_engine(engine_options)
        if engine_options.variant and engine_options.variant not in engine.variants:
            raise Invalid(f"it has no variant {engine_options.variant!r}")
        return {
            "device": str(engine.device),
            "library": str(engine.library),
            "variants": list(engine.variants),
            "offloads": bool(engine.offloads),
        }

    def prepare(self, problem: Fields) -> Fields:
        inputs, outputs = (
            [Tensor(**_convert_lists(fields)) for fields in problem[role]]
            for role in ("inputs", "outputs")
        )
        result = getattr(self._engine, problem["op"])(_make_operator(problem, inputs, outputs))
        if not (isinstance(result, Plan) or callable(result)):
            raise TypeError(f"{problem['op']}() must return a plan or a function, not {result!r}")
        plan = result if isinstance(result, Plan) else Function(result)
        declaration = _serialize_declaration(plan.declaration)
        plan_id = next(self._plan_ids)
        steps = {name: self._wrap_step(getattr(plan, name)) for name in ("run", "sync", "fetch")}
        self._plans[plan_id] = _PlanRecord(plan, inputs, outputs, steps)
        # ctypes.cast would create a reference cycle, which keeps the plan alive after its release.
        addresses = {
            name: ctypes.c_void_p.from_address(ctypes.addressof(step)).value
            for name, step in steps.items()
        }
        return {"plan": plan_id, "declaration": declaration} | addresses

    def bind(self, plan: int, inputs: list[int], outputs: list[int], workspace: int) -> None:
        record = self._plans[plan]
        declared = record.plan.declaration
        scratch = map_memory(workspace, declared.workspace_bytes if workspace else 0, writable=True)
        input_views = tuple(
            tensor.view(address, writable=declared.modifies_input)
            for tensor, address in zip(record.inputs, inputs, strict=True)
            if not tensor.address
        )
        output_views = tuple(
            tensor.view(address, writable=True)
            for tensor, address in zip(record.outputs, outputs, strict=True)
        )
        record.plan.bind(Buffers(input_views, output_views, np.asarray(scratch, np.uint8)))

    def timed_run(self, plan: int, cold: bool) -> float | None:
        seconds = self._plans[plan].plan.timed_run(cold)
        return None if seconds is None else float(seconds)

    def release(self, plan: int) -> None:
        del self._plans[plan]
