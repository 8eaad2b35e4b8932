"""A neural network for tables.

It is written on NumPy because what makes one good on tables is missing from scikit-learn's: binned inputs,
a cosine schedule that fits the time allowed, decoupled weight decay and averaged weights.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..rows import Rows
from ..technique import technique
from .contract import Fit, Learned, dense, link, standardised, training_loss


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
        layers = _layers(self.parameters.astype(float), self.shapes)
        chunks = np.array_split(_timeless(rows), 1 + len(rows) // 2048)
        scores = np.vstack([_forward(layers, _embed(chunk, self.ramps))[-1] for chunk in chunks])
        return link(scores * self.deviation + self.mean, self.n_classes)


Layers = list[tuple[np.ndarray, np.ndarray]]


def _layers(flat: np.ndarray, shapes: list[tuple[int, int]]) -> Layers:
    """Weights and biases as views of one vector, so that the optimiser takes a few large steps."""
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in shapes])
    blocks = [part.reshape(-1, shape[1]) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
    return [(block[:-1], block[-1]) for block in blocks]


def _timeless(rows: Rows) -> np.ndarray:
    """Every new row lies beyond the time column's range, where a network only guesses; so it goes without."""
    return dense(rows.without([rows.roles.time]) if rows.roles.time and len(rows.columns) > 1 else rows)


def _ramps(matrix: np.ndarray, bins: int) -> np.ndarray:
    found = [np.empty((3, 0))]
    for i, column in enumerate(matrix[:: 1 + len(matrix) // 20_000].T):
        edges = np.unique(np.quantile(column, np.linspace(0, 1, bins + 1), method="nearest").round(4))
        if len(edges) > 2:
            found.append(np.array([np.full(len(edges) - 1, i), edges[:-1], 1 / np.diff(edges)]))
    return np.hstack(found).astype(np.float32)


def _embed(matrix: np.ndarray, ramps: np.ndarray) -> np.ndarray:
    pieces = ((matrix[:, ramps[0].astype(int)] - ramps[1]) * ramps[2]).clip(0, 1) - np.float32(0.5)
    return np.hstack([matrix / np.sqrt(1 + np.square(matrix / 3)), pieces])


def _forward(layers: Layers, batch: np.ndarray, masks: np.ndarray | None = None) -> list[np.ndarray]:
    values = [batch]
    for depth, (weights, bias) in enumerate(layers):
        values.append(out := values[-1] @ weights)
        out += bias
        if depth < len(layers) - 1:
            np.maximum(out, 0, out=out)
            if masks is not None:
                out *= masks[depth : depth + len(out)]
    return values


def _backward(layers: Layers, gradients: Layers, values: list[np.ndarray], error: np.ndarray, kept: float) -> None:
    for depth in reversed(range(len(layers))):
        np.matmul(values[depth].T, error, out=gradients[depth][0])
        error.sum(axis=0, out=gradients[depth][1])
        if depth:
            error = (
                np.dot(error / np.float32(kept), layers[depth][0].T) if kept < 1 else np.dot(error, layers[depth][0].T)
            )
            error *= values[depth] > 0


def _errors(scores: np.ndarray, targets: np.ndarray, n_classes: int) -> np.ndarray:
    if n_classes > 2:
        # The floor keeps denormal numbers, which are very slow, out of the gradients.
        scores = np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-25))
        return scores / scores.sum(axis=1, keepdims=True) - targets
    return (0.5 + 0.5 * np.tanh(scores / 2) if n_classes else scores) - targets


class _AdamW:
    def __init__(self, parameters: np.ndarray, decay: float) -> None:
        self.parameters, self.decay, self.steps = parameters, decay, 0
        self.gradient, self._momentum, self._square, self._scratch = np.zeros((4, len(parameters)), dtype=np.float32)

    def step(self, rate: float) -> None:
        self.steps += 1
        self.gradient += np.float32(1e-12)
        self._momentum *= np.float32(0.9)
        self._momentum += self.gradient
        self._square *= np.float32(0.98)
        self._square += np.square(self.gradient, out=self._scratch)
        np.sqrt(self._square, out=self._scratch)
        self._scratch += np.float32(1e-7)
        np.divide(self._momentum, self._scratch, out=self._scratch)
        self._scratch *= np.float32(rate * min(1, self.steps / 30) * 0.1 / 0.02**0.5)
        self.parameters *= np.float32(1 - rate * self.decay)
        self.parameters -= self._scratch


@technique(
    "train",
    family="smooth",
    cost=lambda size: 0.05 + 3e-5 * size.rows + 2e-7 * size.cells,
    space={
        "decay": [0.01, 0.1, 0.5, 2.0],
        "width": [64, 128, 256],
        "bins": [0, 4, 12],
        "dropout": [0.0, 0.15, 0.3],
        "learning_rate": [0.002, 0.005, 0.01],
    },
)
def mlp(
    rows: Rows,
    fit: Fit,
    width: int = 128,
    depth: int = 2,
    bins: int = 8,
    dropout: float = 0.1,
    decay: float = 0.1,
    learning_rate: float = 0.005,
    epochs: int = 60,
    stop: int | None = None,
) -> Learned:
    """A multilayer perceptron. The rate falls to nothing over `epochs`, and training ends after `stop` of them."""
    random = np.random.default_rng(fit.seed)
    matrix = _timeless(rows)
    ramps = _ramps(matrix, min(bins, 400 // matrix.shape[1]))
    inputs = _embed(matrix, ramps)
    targets, mean, deviation = standardised(rows)
    targets = targets.astype(np.float32)
    weight = (np.ones(len(rows)) if rows.weight is None else rows.weight / rows.weight.mean()).astype(np.float32)
    shapes = list(pairwise([inputs.shape[1], *[width] * depth, rows.outputs]))
    optimiser = _AdamW(np.zeros(sum((a + 1) * b for a, b in shapes), dtype=np.float32), decay)
    layers, gradients = _layers(optimiser.parameters, shapes), _layers(optimiser.gradient, shapes)
    for weights, _ in layers:
        weights[:] = random.normal(0, len(weights) ** -0.5, weights.shape)
    layers[-1][0][:] *= 0.1
    size = int(np.clip(len(rows) // 40, 32, 256))
    masks = ((random.random((size + 2048 + depth, width)) >= dropout) / (1 - dropout)).astype(np.float32)
    watch = fit.watch.sample(4000) if fit.watch and stop is None else None
    watched = _embed(_timeless(watch), ramps) if watch else inputs[:0]
    average = optimiser.parameters.copy()
    best, kept, parameters = np.inf, 0, average
    epoch, set_up = 0, fit.spent
    while epoch < (stop or epochs):
        batches = np.array_split(random.permutation(len(rows)), max(1, len(rows) // size))
        for i, batch in enumerate(batches):
            offset = random.integers(2048 - size)
            values = _forward(layers, inputs[batch], masks[offset:] if dropout else None)
            error = _errors(values[-1], targets[batch], rows.n_classes) * (weight[batch, None] / len(batch))
            _backward(layers, gradients, values, error, 1 - dropout)
            optimiser.step(learning_rate * (1 + np.cos(np.pi * (epoch + i / len(batches)) / epochs)) / 2)
        epoch += 1
        average += (optimiser.parameters - average) * np.float32(max(0.3, 1 / epoch))
        loss = -epoch
        if watch:
            scores = _forward(_layers(average, shapes), watched)[-1]
            loss = training_loss(link(scores * deviation + mean, rows.n_classes), watch)
        if loss < best:
            best, kept, parameters = loss, epoch, average.copy()
        if stop is None and fit.spent > set_up:
            epochs = max(epoch, min(epochs, int(epoch * (1 - set_up) / (fit.spent - set_up)) + 2 * (epoch < 3)))
        if epoch - kept > max(8, epochs // 4) or fit.spent > 1:
            break
    return Learned(
        Network(ramps, shapes, parameters, rows.n_classes, mean, deviation), {"epochs": epochs, "stop": kept}
    )
