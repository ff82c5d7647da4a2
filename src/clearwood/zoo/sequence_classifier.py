"""A classifier of short texts, such as names, read letter by letter.

One LSTM reads forwards and one backwards (Graves and Schmidhuber 2005). Their last states, side by
side, give the logits.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import metrics, nn
from clearwood._text import counted
from clearwood.errors import DataWarning, ParameterError
from clearwood.table.spelling import fold, tidy
from clearwood.zoo.base import Array, Figures, Folder, Output, Task, setting
from clearwood.zoo.common import classifying, generated, pictures
from clearwood.zoo.common.classifying import Classifier, Parts
from clearwood.zoo.readers import texts

_UNKNOWN = 0  # The code of a letter that training never saw.
_CLASSES_DRAWN = 30


class Network(nn.Module):
    def __init__(self, n_letters: int, width: int, n_classes: int, dropout: float) -> None:
        self.embedding = nn.Embedding(n_letters, 32)
        self.memory = nn.LSTM(32, width, bidirectional=True)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(2 * width, n_classes)

    def forward(self, letters: Array, lengths: Array) -> nn.Tensor:
        _, (last, _) = self.memory(self.embedding(letters), lengths=lengths)
        return self.head(self.dropout(nn.concatenate([last[0], last[1]], axis=1)))


@dataclass(kw_only=True, eq=False)
class SequenceClassifier(Classifier):
    """Classify the texts in one column of a table by the labels in another."""

    column: str | None = setting(None, "The texts, if there are over two columns.", applies=True)
    target: str | None = setting(None, "The labels, likewise.")
    keep_case: bool = setting(False, "Tell capitals from small letters, and keep the spacing.")
    length: int = setting(200, "The most characters of a text that are read.", at_least=1)
    width: int = setting(128, "The size of each LSTM's state.", at_least=1)
    batch_size: int = setting(64, "The texts in a step.", at_least=1)
    learning_rate: float = setting(0.005, "The peak of AdamW's schedule.", above=0)
    weight_decay: float = setting(0.1, "AdamW's.", at_least=0)
    dropout: float = setting(0.3, "Before the last layer.", at_least=0, below=1)
    letter_dropout: float = setting(0.05, "The letters hidden in training.", at_least=0, below=1)

    _reading = texts.TABLE_OPTIONS

    @classmethod
    def _suits(cls, data: list[str], assignments: list[str]) -> bool:
        names_a_column = any(text.startswith(("column=", "target=")) for text in assignments)
        return names_a_column or any(map(texts.is_table, data))

    def _read(self, data: list[Any], **reading: Any) -> Task:
        if len(data) > 1:
            raise ParameterError(f"This model learns from one table, not {len(data)}.")
        if data:
            found = texts.read_sequences(data[0], self.column, self.target, **reading)
            sequences, labels, column, target = found
            source = f"Read the texts in {column!r} and their labels in {target!r}"
        else:
            (sequences, labels), column = generated.words(3000), "word"
            source = "No data was given, so these are generated words"
        # A repeated row could land in the training part and in the test part.
        rows = dict.fromkeys(zip(self._as_read(sequences), labels, strict=True))
        if len(rows) < len(labels):
            source += f", less {counted(len(labels) - len(rows), 'repeated row')},"
        self._inputs = np.array([text for text, _ in rows], object)
        self._parts = parts = Parts.of(np.array([label for _, label in rows], object))
        alphabet = "".join(sorted(set("".join(self._inputs[parts.train]))))
        layout = {"alphabet": alphabet, "classes": parts.classes, "column": column}
        epoch = len(parts.train) / self.batch_size
        steps = int(np.clip(15 * epoch, 300, 10_000)) if data else 300
        arrays = [texts.code_points("\n".join(self._inputs)), parts.labels]
        summary, cost = f"{source} in {parts}.", len(parts.validation) / self.batch_size
        return Task(summary, layout, epoch, steps, arrays, validation_steps=cost)

    def _as_read(self, sequences: list[str]) -> list[str]:
        sequences = sequences if self.keep_case else [fold(text) for text in sequences]
        if n_long := sum(len(text) > self.length for text in sequences):
            message = (
                f"Of {counted(n_long, 'text')}, only the first {self.length} characters count."
            )
            warnings.warn(f"{message} The setting is `length`.", DataWarning, stacklevel=4)
        return [text[: self.length] for text in sequences]

    def _encoded(self, sequences: Array) -> tuple[Array, Array]:
        """The letters (batch, time), filled up to the longest text, and each text's length."""
        lengths = np.array([len(text) for text in sequences])
        letters = np.full((len(lengths), max(1, lengths.max())), _UNKNOWN)
        within = np.arange(letters.shape[1]) < lengths[:, np.newaxis]
        letters[within] = texts.encode("".join(sequences), self.layout_["alphabet"]) + 1
        return letters, lengths

    def _build(self) -> nn.Module:
        n_letters, n_classes = len(self.layout_["alphabet"]) + 1, len(self.layout_["classes"])
        return Network(n_letters, self.width, n_classes, self.dropout)

    def _class_layers(self) -> list[nn.Module]:
        return [self.network_.head]

    def _start(self, steps: int) -> dict[str, Any]:
        rate = nn.schedules.linear(self.learning_rate, steps, warmup=min(steps // 10, 100))
        parameters = self.network_.parameters()
        self._optimizer = nn.AdamW(parameters, rate, weight_decay=self.weight_decay)
        return {"optimizer": self._optimizer}

    def _step(self, step: int, generator: Generator) -> Figures:
        rows = self._parts.train[self._batch(step, len(self._parts.train), self.batch_size)]
        letters, lengths = self._encoded(self._inputs[rows])
        # This keeps the network from learning texts by heart, and teaches it the unknown letter.
        letters[generator.random(letters.shape) < self.letter_dropout] = _UNKNOWN
        self._optimizer.zero_grad()
        loss = nn.cross_entropy(self.network_(letters, lengths), self._parts.labels[rows])
        loss.backward()
        nn.clip_grad_norm_(self._optimizer.parameters, 1.0)
        self._optimizer.step()
        return {"loss": loss.item()}

    def _logits(self, sequences: Array) -> Array:
        return classifying.in_blocks(lambda part: self.network_(*self._encoded(part)), sequences)

    def _draw(self, folder: Folder, generator: Generator) -> None:
        """What becomes of the test rows of each of the commonest classes."""
        rows, logits = self._tested
        truth, chosen = self._parts.labels[rows], logits.argmax(axis=1)
        counts = np.bincount(truth)
        shown = np.argsort(-counts, kind="stable")[: min(_CLASSES_DRAWN, np.count_nonzero(counts))]
        shares = metrics.confusion_matrix(truth, chosen, labels=shown) / counts[shown, np.newaxis]
        names = [self._parts.classes[label][:24] for label in shown]
        figure = pictures.new_figure(4 + len(shown) / 7, 3 + len(shown) / 7)
        ax = figure.add_subplot(xlabel="predicted", ylabel="true (test rows)")
        figure.colorbar(ax.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the row")
        ax.set_xticks(range(len(shown)), names, rotation=90)
        ax.set_yticks(range(len(shown)), map("{} ({:,})".format, names, counts[shown]))
        folder.write("confusion.png", pictures.png(figure))

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        sequences: list[str] = []
        for source in inputs:
            if isinstance(source, np.ndarray):
                cells = source.ravel().tolist()  # Among them, None and NaN are gaps.
                sequences += [tidy(str(x)) if x is not None and x == x else "" for x in cells]
            else:
                column = self.column or self.layout_["column"]
                sequences += texts.read_column(source, column, **reading)
        if not sequences:
            raise ParameterError("Give the texts: a table, or a text file with one in each line.")
        logits = self._logits(np.array(self._as_read(sequences), object))
        return classifying.answers(sequences, logits, self.layout_["classes"], folder)
