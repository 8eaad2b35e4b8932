"""A fitted neural network for tables, whose inputs are the columns and ramps over their ranges."""

from dataclasses import dataclass

import numpy as np

from ..rows import Rows
from .contract import dense, link


@dataclass(frozen=True)
class Network:
    ramps: np.ndarray
    """A row each for the column, the start and the slope of the ramps that stand beside the inputs."""
    shapes: list[tuple[int, int]]
    parameters: np.ndarray
    n_classes: int
    mean: float
    deviation: float

    def predict(self, rows: Rows) -> np.ndarray:
        layers = layers_of(self.parameters.astype(float), self.shapes)
        chunks = np.array_split(timeless(rows), 1 + len(rows) // 512)
        scores = np.vstack([forward(layers, embed(chunk, self.ramps))[-1] for chunk in chunks])
        return link(scores * self.deviation + self.mean, self.n_classes)


Layers = list[tuple[np.ndarray, np.ndarray]]


def layers_of(flat: np.ndarray, shapes: list[tuple[int, int]]) -> Layers:
    """Weights and biases as views of one vector, so that the optimiser takes a few large steps."""
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in shapes])
    blocks = [part.reshape(-1, shape[1]) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
    return [(block[:-1], block[-1]) for block in blocks]


def timeless(rows: Rows) -> np.ndarray:
    """Every new row lies beyond the time column's range, where a network only guesses; so it goes without."""
    return dense(rows.without([rows.roles.time]) if rows.roles.time and len(rows.columns) > 1 else rows)


def embed(matrix: np.ndarray, ramps: np.ndarray) -> np.ndarray:
    width = matrix.shape[1]
    inputs = np.empty((len(matrix), width + ramps.shape[1]), dtype=np.float32)
    # A few rows at a time, which stay in the processor's cache.
    for start in range(0, len(matrix), 512):
        some, out = matrix[start : start + 512], inputs[start : start + 512]
        out[:, :width] = some / np.sqrt(1 + np.square(some / 3))
        out[:, width:] = ((some.take(ramps[0].astype(int), axis=1) - ramps[1]) * ramps[2]).clip(0, 1) - np.float32(0.5)
    return inputs


def forward(layers: Layers, batch: np.ndarray, masks: np.ndarray | None = None) -> list[np.ndarray]:
    values = [batch]
    for depth, (weights, bias) in enumerate(layers):
        values.append(out := values[-1] @ weights)
        out += bias
        if depth < len(layers) - 1:
            np.maximum(out, 0, out=out)
            if masks is not None:
                out *= masks[depth : depth + len(out)]
    return values
