"""Faces by BlazeFace (Bazarevsky et al. 2019), and their landmarks by Face Mesh (Kartynnik et al. 2019)."""

import math
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from avfuse.arrays import Array
from avfuse.vision.flk import Grid, Pose, Sampler
from avfuse.vision.weights import FAR, MESH, NEAR, network_folder

_ANCHORS = {FAR: ((48, 1),), NEAR: ((16, 2), (8, 6))}  # each layer's cells along a side, and its boxes per cell
_MESH_VIEW = Grid(0j, 1.5 / 192, 192, 192)  # the mesh expects a quarter of a face as a margin
_SURE_BOX, _SURE_MESH = -0.4, 0.0  # logits
_RIGHT_EYE, _LEFT_EYE = 33, 263  # the outer corners
_LIPS = [61, 291, 0, 17, 13, 14]  # the corners, and the outer and inner middles
_RIGID = [33, 133, 362, 263, 168, 6, 2, 98, 327, 127, 356, 151]  # eyes, nose, temples and brow
_RIGID_RADIUS = 0.265  # in face widths
_MOUTH_BELOW_EYES = 0.42  # the same
_MOUTH = 0.32j
_loaded = threading.local()  # an interpreter holds its tensors, so threads cannot share one


class _Network:
    def __init__(self, name: str) -> None:
        from ai_edge_litert.interpreter import Interpreter

        cv2.setNumThreads(0)  # jobs are the unit of parallelism
        self._interpreter: Any = Interpreter(str(network_folder() / f"{name}.tflite"), num_threads=1)
        with open(os.devnull, "wb") as nowhere, os.fdopen(os.dup(2), "wb") as errors:
            os.dup2(nowhere.fileno(), 2)  # LiteRT announces its delegate there, and has no option against that
            try:
                self._interpreter.allocate_tensors()
            finally:
                os.dup2(errors.fileno(), 2)
        (entry,) = self._interpreter.get_input_details()
        self.size, self._entry = int(entry["shape"][1]), entry["index"]
        self._exits = [each["index"] for each in self._interpreter.get_output_details()]

    def __call__(self, grey: Array, black: float) -> list[Array]:
        """White is 1."""
        values = grey * np.float32((1 - black) / 255) + np.float32(black)
        self._interpreter.set_tensor(self._entry, cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._exits]


def _network(name: str) -> _Network:
    if not hasattr(_loaded, name):
        setattr(_loaded, name, _Network(name))
    network: _Network = getattr(_loaded, name)
    return network


def _anchor(name: str, number: int) -> complex:
    """Its place, in a square from 0 to 1."""
    for cells, boxes in _ANCHORS[name]:
        row, column = divmod(number // boxes, cells)
        if row < cells:
            break
        number -= cells * cells * boxes
    return complex(column + 0.5, row + 0.5) / cells


def overlap(one: Pose, other: Pose) -> bool:
    return abs(one.centre - other.centre) < 0.5 * max(abs(one.scale), abs(other.scale))


def _boxes(name: str, image: Array, corner: complex, side: float) -> Iterator[Pose]:
    """The faces in a square of the picture, or beyond it, the surest first. Each comes several times."""
    network = _network(name)
    left, top, zoom = round(corner.real), round(corner.imag), network.size / side
    part = image[max(top, 0) : top + round(side), max(left, 0) : left + round(side)]
    while zoom * side < 0.4 * max(part.shape):
        part = cv2.pyrDown(part)
    shrunk = part.shape[1] / (min(left + round(side), image.shape[1]) - max(left, 0))
    warp = np.array([[zoom / shrunk, 0, -min(left, 0) * zoom], [0, zoom / shrunk, -min(top, 0) * zoom]])
    shapes, scores = network(cv2.warpAffine(part, warp, (network.size, network.size)), black=-1)
    sure = np.flatnonzero(scores.ravel() > _SURE_BOX)
    for number in sure[np.argsort(-scores.ravel()[sure])].tolist():
        middle, size, right_eye, left_eye = shapes[0, number, :8].view(np.complex64).tolist()
        centre = complex(left, top) + side * _anchor(name, number) + middle / zoom
        tilt = (left_eye - right_eye) / (abs(left_eye - right_eye) + 1e-6)
        if size.real > 1 and abs(tilt) > 0.5:
            yield Pose(centre, max(size.real, size.imag) / zoom * tilt)


def _starts(length: int, side: float) -> Array:
    return np.linspace(0, length - side, math.ceil((length - side) / (0.7 * side)) + 1)


def searches(image: Array) -> Iterator[list[Pose]]:
    """Boxes from ever dearer searches: of the whole picture, for a face that fills it, and for small faces."""
    height, width = image.shape
    middle, longer, tile = complex(width, height) / 2, max(height, width), max(min(height, width) / 2, 192)
    plans = [[(name, middle - side * (0.5 + 0.5j), side)] for name, side in ((FAR, longer), (NEAR, 1.3 * longer))]
    if tile <= min(height, width) and tile < 0.7 * longer:
        plans.append([(FAR, complex(x, y), tile) for x in _starts(width, tile) for y in _starts(height, tile)])
    for plan in plans:
        found: list[Pose] = []
        for box in (box for name, corner, side in plan for box in _boxes(name, image, corner, side)):
            if not any(overlap(box, other) for other in found):
                found.append(box)
        yield found


@dataclass(frozen=True)
class Mesh:
    box: Pose  # around all the landmarks: where to look for them next
    face: Pose  # face coordinates, whose unit does not change as the head turns or the jaw moves
    mouth: complex  # pixels


def fit_mesh(image: Array, box: Pose) -> Mesh | None:
    """None if the box holds no face."""
    values, presence = _network(MESH)(Sampler(image, box, _MESH_VIEW)(box), black=0)
    if presence.item() < _SURE_MESH:
        return None
    points = values.reshape(-1, 3).astype(float) * _MESH_VIEW.pitch
    flat = box.centre + box.scale * (_MESH_VIEW.corner + points[:, 0] + 1j * points[:, 1])
    eyes = complex(flat[_LEFT_EYE] - flat[_RIGHT_EYE])
    tilt = eyes / abs(eyes)
    upright = flat / tilt
    low, high = (complex(end(upright.real), end(upright.imag)) for end in (np.min, np.max))
    around = Pose((low + high) / 2 * tilt, max((high - low).real, (high - low).imag) * tilt)
    scale = math.sqrt(points[_RIGID].var(axis=0).sum()) * abs(box.scale) / _RIGID_RADIUS * tilt
    between_eyes = complex(flat[[_RIGHT_EYE, _LEFT_EYE]].mean())
    face = Pose(between_eyes + scale * (_MOUTH_BELOW_EYES * 1j - _MOUTH), scale)
    return Mesh(around, face, complex(flat[_LIPS].mean()))


def settled_mesh(image: Array, box: Pose) -> Mesh | None:
    """From a rough box."""
    first = fit_mesh(image, box)
    return first and fit_mesh(image, first.box)


def largest_face(image: Array) -> Pose | None:
    for boxes in searches(image):
        if meshes := list(filter(None, (settled_mesh(image, box) for box in boxes))):
            return max((mesh.face for mesh in meshes), key=lambda face: abs(face.scale))
    return None
