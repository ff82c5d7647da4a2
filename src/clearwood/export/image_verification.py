"""Running the ONNX of an image model on real images, and comparing its answers with `apply`'s."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clearwood._text import counted, printable
from clearwood.errors import ignoring, import_extra
from clearwood.export.onnx_images import images_to_onnx
from clearwood.zoo.readers.scenes import each_image

# Of a probability, or of the share of a mask's pixels. Networks compute in float32, and a runtime
# rounds a few resized pixels the other way.
TOLERANCE = 0.01
_MOST_SHOWN = 20


class Skipped(NamedTuple):
    message: str


@dataclass(frozen=True, repr=False)
class ImageVerification:
    """differences: each image that is beyond the tolerance, by name, with its `measure`."""

    n_rows: int
    largest: float
    measure: str
    differences: tuple[tuple[str, float], ...]
    notes: tuple[Skipped, ...]

    @property
    def passed(self) -> bool:
        return not self.differences

    def __repr__(self) -> str:
        images, count = counted(self.n_rows, "image"), len(self.differences)
        verdict = f"differs from the model on {count:,} of"
        verdict = verdict if count else "agrees with the model on all"
        lines = [f"On ONNX Runtime, the export {verdict} {images}."]
        lines += [f"The largest {self.measure} is {self.largest:.2g}."]
        lines += [f"  {printable(name)}: {gap:.3g}" for name, gap in self.differences[:_MOST_SHOWN]]
        return "\n".join(lines)


def verify_images(model: Any, source: Any) -> ImageVerification:
    """source: whatever `apply` takes. Each image is decoded once, at its full size, for both."""
    graph = images_to_onnx(model).SerializeToString()
    runtime = import_extra("onnxruntime", "verify")
    session = runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    gaps, skipped = [], list[str]()
    source = source if isinstance(source, dict | np.ndarray) else str(source)
    with tempfile.TemporaryDirectory() as folder, ignoring():
        path = Path(folder, "image.bmp")
        for name, _, image in each_image([source], skipped):
            import_extra("PIL.Image", "zoo").fromarray(image).save(path)
            ours = model.apply(path).values
            prediction, probabilities = session.run(None, {"images": image[np.newaxis]})
            if "masks" in ours:
                gaps.append((name, float(np.mean(ours["masks"] != prediction))))
            else:
                gaps.append((name, float(np.abs(ours["probabilities"] - probabilities).max())))
    measure = "share of a mask that differs" if "masks" in ours else "difference in a probability"
    differences = tuple(each for each in gaps if not each[1] <= TOLERANCE)
    notes = tuple(Skipped(f"Skipped {line}.") for line in skipped)
    return ImageVerification(len(gaps), max(gap for _, gap in gaps), measure, differences, notes)
