"""A model of text that predicts each character from those before it, and so can write.

Graves (2013), "Generating sequences with recurrent neural networks", section 3. The text is read
as a batch of streams, a piece at a time. The LSTM's state carries over from piece to piece, but
gradients stop there: truncated backpropagation through time.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from clearwood import nn
from clearwood._text import quoted
from clearwood._threads import blocks
from clearwood.errors import DataError, DataWarning
from clearwood.zoo.base import Array, Figures, Folder, Model, Output, Task, setting
from clearwood.zoo.common import generated
from clearwood.zoo.readers.texts import encode, read_texts

_FEWEST_CHARACTERS, _MOST_VALIDATION_CHARACTERS = 1000, 50_000
_PROMPT_CHARACTERS = 1000  # Of a longer prompt, only the end is read.


class Network(nn.Module):
    def __init__(self, n_letters: int, width: int, n_layers: int, dropout: float) -> None:
        self.embedding = nn.Embedding(n_letters, 64)
        self.memory = nn.LSTM(64, width, n_layers, dropout=dropout)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(width, n_letters)

    def forward(self, letters: Array, state: Any = None) -> tuple[nn.Tensor, Any]:
        """The logits of the letter after each of (batch, time), and the state to go on from."""
        outputs, state = self.memory(self.embedding(letters), state)
        return self.head(self.dropout(outputs)), [part.data for part in state]


@dataclass(kw_only=True, eq=False)
class CharRNN(Model):
    """Learn to write like a text file. Its last tenth is held out for the test."""

    width: int = setting(256, "The size of the LSTM's state.", at_least=1)
    layers: int = setting(1, "LSTMs on top of each other.", at_least=1)
    length: int = setting(64, "The characters that a gradient goes back.", at_least=1)
    batch_size: int = setting(32, "The streams that are read side by side.", at_least=1)
    learning_rate: float = setting(0.005, "The peak of AdamW's schedule.", above=0)
    weight_decay: float = setting(0.1, "AdamW's.", at_least=0)
    dropout: float = setting(0.1, "After each LSTM.", at_least=0, below=1)
    prompt: str = setting("", "The text that samples go on from.", applies=True)
    characters: int = setting(600, "The length of a sample.", applies=True, at_least=1)
    temperature: float = setting(0.8, "Lower for tamer samples.", applies=True, above=0)

    _reading = ("encoding",)

    def _read(self, data: list[Any], **reading: Any) -> Task:
        texts, skipped = read_texts(data, **reading)
        text = "\n".join(texts.values()) if data else generated.story(2000)
        if len(text) < _FEWEST_CHARACTERS:
            raise DataError(
                f"The text has {len(text):,} characters. It needs {_FEWEST_CHARACTERS:,} or more."
            )
        alphabet = "".join(sorted(set(text)))
        letters, end = encode(text, alphabet), len(text) * 9 // 10
        start = end - min(len(text) // 20, _MOST_VALIDATION_CHARACTERS)
        self._train, self._validation, self._held_out = np.split(letters, [start, end])
        summary = (
            f"{'Read' if data else 'No data was given, so this is a generated story of'} "
            f"{len(text):,} characters, {len(alphabet):,} distinct: the first {start:,} to train "
            f"on, the next {end - start:,} to validate and the last {len(text) - end:,} to test."
        )
        layout = {"alphabet": alphabet, "opening": "\n" if "\n" in alphabet else text[0]}
        epoch = start / (self.batch_size * self.length)
        steps = int(np.clip(20 * epoch, 200, 5000)) if data else 300
        cost = (end - start) / (self.batch_size * self.length)
        return Task(summary, layout, epoch, steps, [letters], skipped, validation_steps=cost)

    def _build(self) -> nn.Module:
        return Network(len(self.layout_["alphabet"]), self.width, self.layers, self.dropout)

    def _start(self, steps: int) -> dict[str, Any]:
        rate = nn.schedules.linear(self.learning_rate, steps, warmup=min(steps // 10, 100))
        parameters = self.network_.parameters()
        self._optimizer = nn.AdamW(parameters, rate, (0.9, 0.99), weight_decay=self.weight_decay)
        self._carried: dict[str, Any] = {"state": None}
        return {"optimizer": self._optimizer, "carried": self._carried}

    def _step(self, step: int, generator: Generator) -> Figures:
        starts = np.arange(self.batch_size) * len(self._train) // self.batch_size
        places = starts[:, np.newaxis] + step * self.length + np.arange(self.length + 1)
        letters = self._train[places % len(self._train)]
        self._optimizer.zero_grad()
        logits, self._carried["state"] = self.network_(letters[:, :-1], self._carried["state"])
        loss = nn.cross_entropy(logits, letters[:, 1:])
        loss.backward()
        nn.clip_grad_norm_(self._optimizer.parameters, 1.0)
        self._optimizer.step()
        return {"loss": loss.item()}

    def _loss(self, letters: Array) -> float:
        """The mean of -log p over every letter but the first, in nats."""
        count = len(letters) - 1
        n_streams = int(np.clip(count // 2000, 1, 32))
        inputs = np.pad(letters[:-1], (0, -count % n_streams)).reshape(n_streams, -1)
        targets = np.pad(letters[1:], (0, -count % n_streams), constant_values=-1)
        total, state = 0.0, None
        for piece in blocks(inputs.shape[1], 128):
            logits, state = self.network_(inputs[:, piece], state)
            labels = targets.reshape(inputs.shape)[:, piece]
            total += nn.cross_entropy(logits, labels, ignore_index=-1, reduction="sum").item()
        return total / count

    def _validate(self, generator: Generator) -> Figures:
        return {"loss": self._loss(self._validation)}

    def _merit(self, validation: Figures) -> float:
        return -validation["loss"]

    def _test(self, generator: Generator) -> Figures:
        # The baseline knows only how common each letter is.
        counts = 1 + np.bincount(self._train, minlength=len(self.layout_["alphabet"]))
        baseline = -np.log(counts / counts.sum())[self._held_out].mean()
        return {"loss": self._loss(self._held_out), "baseline": baseline}

    def _sample(self, prompt: Array, generator: Generator) -> str:
        alphabet = self.layout_["alphabet"]
        letters = np.append(alphabet.index(self.layout_["opening"]), prompt)[-_PROMPT_CHARACTERS:]
        written, state = [], None
        for _ in range(self.characters):
            logits, state = self.network_(letters[np.newaxis], state)
            # Adding Gumbel noise and taking the largest draws from softmax(logits / temperature).
            noisy = logits.data[0, -1] + self.temperature * generator.gumbel(size=len(alphabet))
            letters = noisy.argmax(keepdims=True)
            written.append(alphabet[letters[0]])
        return "".join(written)

    def _known(self, text: str, name: str) -> Array:
        """The text's letters, without those that the model has never seen."""
        letters = encode(text, self.layout_["alphabet"])
        if unknown := sorted(set(text) - set(self.layout_["alphabet"])):
            message = f"{name} has characters that are new to the model: {quoted(unknown)}."
            warnings.warn(f"{message} They are passed over.", DataWarning, stacklevel=4)
        return letters[letters >= 0]

    def _draw(self, folder: Folder, generator: Generator) -> None:
        prompt = self._known(self.prompt, "The prompt")
        samples = [self.prompt + self._sample(prompt, generator) for _ in range(3)]
        folder.write("samples.txt", "\n\n* * *\n\n".join(samples) + "\n")

    def _apply(
        self, inputs: list[Any], generator: Generator, folder: Folder | None, **reading: Any
    ) -> Output:
        """Score the files, and write on from their end and the prompt."""
        texts, skipped = read_texts(inputs, **reading)
        letters = self._known("\n".join(texts.values()), "The text")
        metrics = {"loss": self._loss(letters)} if len(letters) > 1 else {}
        prompt = np.append(letters, self._known(self.prompt, "The prompt"))
        sample = self.prompt + self._sample(prompt, generator)
        if folder:
            folder.write("sample.txt", sample + "\n")
        return Output({"sample": sample}, sample + "\n", metrics, skipped)
