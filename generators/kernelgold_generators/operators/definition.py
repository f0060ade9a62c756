"""The interface through which the rest of the package uses an operator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from ..keys import Key, Settings
from ..problem import Array, Arrays, Problem, Shape, Tensor
from ..rng import Rng
from .factors import Classes, FactorModel


class OperatorDef(ABC):
    name: str
    suite_keys: dict[str, Key]  # In the order in which they appear in a case's name.
    default_fill = "signed"
    sampling_weight = 1  # The operator's relative frequency among random problems.
    copies_bits = False  # The outputs are rearranged input bits, with no arithmetic.
    factor_model = FactorModel()  # What `coverage` measures, and the covering suites contain.

    def describe_inputs(self, settings: Settings) -> tuple[Tensor, ...]:
        """Returns the inputs that `settings` declare, even if the problem is invalid."""
        return (make_data_tensor("x", settings["dtype"], settings["shape"]),)

    def list_output_names(self, settings: Settings) -> list[str]:
        """Returns the outputs that a caller would pass, even if the problem is invalid."""
        return ["y"]

    @abstractmethod
    def infer_outputs(self, problem: Problem, settings: Settings) -> tuple[Tensor, ...]:
        """Validates the inputs and attributes with `check_rule`, and returns the outputs."""

    @abstractmethod
    def compute_outputs(self, problem: Problem, data: Arrays, grid_bits: int | None) -> list[Array]:
        """Returns the real outputs before the activation, bit-identical on every machine.

        If `grid_bits` is set, each input is finite, and consists of integers of magnitude up to
        2^grid_bits times one power of two.
        """

    @abstractmethod
    def draw_settings(self, rng: Rng, dtype: str) -> Settings:
        """Returns a small random problem, biased to edge cases. It may be invalid."""

    @abstractmethod
    def iter_simplifications(self, settings: Settings) -> Iterator[Settings]:
        """Yields changes to several keys at once that shrink the problem and keep it valid."""

    def classify_problem(self, problem: Problem, settings: Settings, fill: str | None) -> Classes:
        """Returns a valid problem's classes in `factor_model`. `fill` is None for provided data."""
        return {}

    def draw_settings_in_classes(self, classes: Classes, rng: Rng) -> Settings:
        """Returns a small problem that is likely to be valid and to have `classes`."""
        return {}

    def count_terms(self, problem: Problem) -> int:
        """Returns the maximum reduction length of an output element; 0 if `copies_bits`."""
        return 0

    def count_flops(self, problem: Problem) -> int:
        """Counts the arithmetic operations of the direct algorithm, except for squarings."""
        per_term = 2 if self.get_weights(problem) else 1
        return per_term * self.count_terms(problem) * sum(y.size for y in problem.outputs)

    def get_weights(self, problem: Problem) -> Tensor | None:
        """Returns the input that multiplies the data, if there is one."""
        return None

    def is_exact_output(self, problem: Problem, output: Tensor) -> bool:
        """Whether `output` has one correct value, and is stored in its own dtype, not float64."""
        return self.copies_bits

    def has_dyadic_results(self, problem: Problem) -> bool:
        """Whether the problem needs only products, sums, maxima and divisions by powers of two."""
        return True

    def preserves_range(self, problem: Problem) -> bool:
        """Whether the problem is a reduction whose outputs never exceed its inputs in magnitude."""
        return False

    def squares_inputs(self, problem: Problem) -> bool:
        return False

    def name_captured_outputs(self, y: Any, keys: Settings) -> dict[str, Any]:
        """Maps the argument `y` of `Capture.add` to arrays by output name."""
        return {"y": y}

    def infer_settings(self, tensors: dict[str, Tensor]) -> Settings:
        """Returns the settings that the shapes and dtypes of captured arrays determine."""
        return {"dtype": tensors["x"].dtype, "shape": tensors["x"].shape}


def make_data_tensor(name: str, dtype: str, shape: Shape) -> Tensor:
    return Tensor(name, dtype, shape, channel_axis=1 if len(shape) >= 3 else None)
