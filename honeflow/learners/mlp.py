"""Trains a neural network.

It is written on NumPy because what makes one good on tables is missing from scikit-learn's: binned inputs,
a cosine schedule that fits the time allowed, decoupled weight decay and averaged weights.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, repeat

import numpy as np

from ..rows import Rows
from ..technique import technique
from .contract import Fit, Learned, link, scale_of, standardised, training_loss
from .network import Layers, Network, embed, forward, layers_of, timeless
from .wrappers import Average

_PART = 50_000


def _ramps(matrix: np.ndarray, bins: int) -> np.ndarray:
    found = [np.empty((3, 0))]
    for i, column in enumerate(matrix[:: 1 + len(matrix) // 20_000].T):
        edges = np.unique(np.quantile(column, np.linspace(0, 1, bins + 1), method="nearest").round(4))
        if len(edges) > 2:
            found.append(np.array([np.full(len(edges) - 1, i), edges[:-1], 1 / np.diff(edges)]))
    return np.hstack(found).astype(np.float32)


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


class _Training:
    """Takes the rows a part at a time, since a large table's ramps would not fit in memory, nor an epoch in time."""

    def __init__(
        self, network: Network, rows: Rows, matrix: np.ndarray, dropout: float, decay: float, seed: int
    ) -> None:
        self.network, self.rows, self.matrix, self.dropout = network, rows, matrix, dropout
        self.random = np.random.default_rng(seed)
        self.parts = -(-len(rows) // _PART)
        self.size = int(np.clip(len(rows) // 40, 32, 256))
        self.targets = standardised(rows)[0].astype(np.float32)
        self.weight = np.ones(len(rows)) if rows.weight is None else rows.weight / rows.weight.mean()
        shapes = network.shapes
        self.optimiser = _AdamW(np.zeros(sum((a + 1) * b for a, b in shapes), dtype=np.float32), decay)
        self.layers = layers_of(self.optimiser.parameters, shapes)
        self.gradients = layers_of(self.optimiser.gradient, shapes)
        for weights, _ in self.layers:
            weights[:] = self.random.normal(0, len(weights) ** -0.5, weights.shape)
        self.layers[-1][0][:] *= 0.1
        kept = self.random.random((self.size + 2048 + len(shapes), shapes[0][1])) >= dropout
        self.masks = (kept / (1 - dropout)).astype(np.float32)

    def _parts(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The inputs, targets and weights of one part after another, without end."""

        def taken(index: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            weight = self.weight[index, None].astype(np.float32)
            return embed(self.matrix[index], self.network.ramps), self.targets[index], weight

        if self.parts == 1:
            yield from repeat(taken(np.arange(len(self.rows))))
        while True:
            yield from map(taken, np.array_split(self.random.permutation(len(self.rows)), self.parts))

    def _step(self, inputs: np.ndarray, targets: np.ndarray, weight: np.ndarray, rate: float) -> None:
        masks = self.masks[self.random.integers(2048 - self.size) :] if self.dropout else None
        values = forward(self.layers, inputs, masks)
        error = _errors(values[-1], targets, self.rows.n_classes) * (weight / len(inputs))
        _backward(self.layers, self.gradients, values, error, 1 - self.dropout)
        self.optimiser.step(rate)

    def run(self, fit: Fit, rate: float, epochs: float, stop: float | None) -> tuple[np.ndarray, dict[str, float]]:
        network, set_up = self.network, fit.spent
        watch = fit.watch.sample(4000 * min(self.parts, 4)) if fit.watch and stop is None else None
        watched = embed(timeless(watch), network.ramps) if watch else np.empty(0)
        average = self.optimiser.parameters.copy()
        best, kept, parameters = np.inf, 0, average
        total = max(1, round(epochs * self.parts))
        for done, (inputs, targets, weight) in enumerate(self._parts(), 1):
            batches = np.array_split(self.random.permutation(len(inputs)), max(1, len(inputs) // self.size))
            for i, batch in enumerate(batches):
                fading = (1 + np.cos(np.pi * (done - 1 + i / len(batches)) / total)) / 2
                self._step(inputs[batch], targets[batch], weight[batch], rate * fading)
            average += (self.optimiser.parameters - average) * np.float32(max(0.3, 1 / done))
            loss = -done
            if watch:
                scores = forward(layers_of(average, network.shapes), watched)[-1]
                loss = training_loss(link(scores * network.deviation + network.mean, network.n_classes), watch)
            if loss < best:
                best, kept, parameters = loss, done, average.copy()
            if stop is None and fit.spent > set_up:
                total = max(done, min(total, int(done * (1 - set_up) / (fit.spent - set_up)) + 2 * (done < 3)))
            if (
                done >= (round(stop * self.parts) if stop else total)
                or done - kept > max(8, total // 4)
                or fit.spent > 1
            ):
                break
        return parameters, {"epochs": self._epochs(total), "stop": self._epochs(kept)}

    def _epochs(self, parts: int) -> float:
        return parts if self.parts == 1 else round(parts / self.parts, 2)


@technique(
    "train",
    family="smooth",
    cost=lambda size: 0.05 + (3e-5 + 2e-7 * size.columns) * min(size.rows, _PART) + 2e-8 * size.cells,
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
    epochs: float = 60,
    stop: float | None = None,
    copies: int = 1,
) -> Learned:
    """A multilayer perceptron, or the mean of `copies`.

    The rate falls to nothing over `epochs`, and training ends after `stop` of them.
    """
    matrix = timeless(rows)
    ramps = _ramps(matrix, min(bins, 400 // matrix.shape[1]))
    shapes = list(pairwise([matrix.shape[1] + ramps.shape[1], *[width] * depth, rows.outputs]))
    untrained = Network(ramps, shapes, np.empty(0), rows.n_classes, *scale_of(rows))
    networks, settled = [], {}
    for copy in range(copies):
        if fit.spent > copy / (copy + 1) > 0:
            break
        training = _Training(untrained, rows, matrix, dropout, decay, fit.seed + copy)
        parameters, ended = training.run(fit, learning_rate, epochs, stop)
        networks.append(replace(untrained, parameters=parameters))
        settled = settled or ended
    if copies == 1:
        return Learned(networks[0], settled)
    return Learned(Average(networks), settled | {"copies": len(networks)})
