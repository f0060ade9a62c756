"""Random numbers derived from Philox's raw bits, which are stable across NumPy releases."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import xxhash

from .problem import Array, Shape

T = TypeVar("T")

CHUNK_ELEMENTS = 1 << 16  # Fits the cache. Even, so that both halves of a 64-bit word are used.


class Rng:
    def __init__(self, seed: str) -> None:
        self._generator = np.random.Philox(key=xxhash.xxh3_128_intdigest(seed.encode()))

    def draw_array(self, shape: Shape, dtype: Any, transform: Callable[[Array], Array]) -> Array:
        """`transform` maps random uint32 words to elements, one word per element."""
        result = np.empty(shape, dtype)
        flat = result.reshape(-1)
        for start in range(0, flat.size, CHUNK_ELEMENTS):
            chunk = flat[start : start + CHUNK_ELEMENTS]
            words = self._generator.random_raw((chunk.size + 1) // 2)
            chunk[:] = transform(words.astype("<u8", copy=False).view("<u4")[: chunk.size])
        return result

    def draw_integers(self, shape: Shape, low: int, high: int, dtype: Any = np.int64) -> Array:
        """Uniform in the closed interval [low, high]."""
        count = high - low + 1
        return self.draw_array(shape, dtype, lambda raw: (raw.astype(np.int64) * count >> 32) + low)

    def draw_mask(self, shape: Shape, probability: float) -> Array:
        threshold = min(int(probability * 2**32), 2**32 - 1)
        return self.draw_array(shape, bool, lambda raw: raw <= threshold)

    def draw_integer(self, low: int, high: int) -> int:
        return low + int(self._generator.random_raw()) % (high - low + 1)

    def draw_choice(self, *options: T) -> T:
        return options[self.draw_integer(0, len(options) - 1)]

    def draw_bool(self, one_in: int) -> bool:
        """True with probability 1 / one_in."""
        return self.draw_integer(1, one_in) == 1

    def draw_extent(self, *limits: int) -> int:
        """From 1 to one of `limits`. Half of the draws are tiny or near a vector-width multiple."""
        limit = self.draw_choice(*limits) if limits[1:] else limits[0]
        if self.draw_bool(2):
            return self.draw_integer(1, limit)
        edge = self.draw_choice(1, 2, 4, 8, 16, 24, 32, 48, 64) + self.draw_integer(-1, 1)
        return edge if 1 <= edge <= limit else self.draw_integer(1, min(limit, 3))
