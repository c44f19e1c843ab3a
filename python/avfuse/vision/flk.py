"""Fourier Lucas-Kanade alignment (Lucey, Navarathna, Ashraf and Sridharan 2013).

The error between a warped image and the template is weighted, frequency by frequency, by the power S
of a Gabor filter bank. In the inverse-compositional form S folds into one matrix that is computed once
per template, so an iteration costs what plain Lucas-Kanade's does.

Points are complex numbers, x + iy, which makes a similarity warp `centre + scale * u`.
"""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from avfuse.arrays import Array


@dataclass(frozen=True, slots=True)
class Pose:
    """Takes face coordinates u (a detector's box is one unit wide) to the pixel `centre + scale * u`."""

    centre: complex
    scale: complex

    def at(self, u: complex) -> complex:
        return self.centre + self.scale * u


@dataclass(frozen=True, slots=True)
class Grid:
    """A rectangle of sample points in face coordinates."""

    middle: complex
    pitch: float
    width: int
    height: int

    @property
    def corner(self) -> complex:
        return self.middle - self.pitch * complex(self.width - 1, self.height - 1) / 2

    def points(self) -> Array:
        return np.asarray(self.corner + self.pitch * (np.arange(self.width) + 1j * np.arange(self.height)[:, None]))


class Sampler:
    """Reads a grid from the part of an image near `pose`, low-passed to suit the grid's pitch."""

    def __init__(self, image: Array, pose: Pose, grid: Grid) -> None:
        pitch = abs(pose.scale) * grid.pitch
        middle, reach = pose.at(grid.middle), 0.7 * pitch * max(grid.width, grid.height)
        left = min(max(int(middle.real - reach), 0), image.shape[1] - 1)
        top = min(max(int(middle.imag - reach), 0), image.shape[0] - 1)
        part = image[top : max(int(middle.imag + reach), top + 1), left : max(int(middle.real + reach), left + 1)]
        levels = max(0, int(math.log2(pitch) + 0.2))
        for _ in range(levels):
            part = cv2.pyrDown(part)
        self._part, self._origin, self._shrink = part, complex(left, top), 0.5**levels
        self._grid, self._corner = grid, grid.corner

    def __call__(self, pose: Pose) -> Array:
        step = pose.scale * self._grid.pitch * self._shrink
        first = (pose.at(self._corner) - self._origin) * self._shrink
        warp = np.array(((step.real, -step.imag, first.real), (step.imag, step.real, first.imag)))
        size = (self._grid.width, self._grid.height)
        return cv2.warpAffine(
            self._part, warp, size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        )


@cache
def gabor_power(size: int, wavelengths: tuple[float, ...], orientations: int = 8) -> Array:
    """S, the summed power spectra of a zero-mean Gabor bank, laid out as `rfft2` lays out frequencies."""
    frequency = np.fft.rfftfreq(size) + 1j * np.fft.fftfreq(size)[:, None]
    power = np.zeros(frequency.shape)
    for wavelength in wavelengths:
        for angle in np.arange(2 * orientations) * np.pi / orientations:
            power += np.exp(-((np.abs(frequency * wavelength - np.exp(1j * angle)) / 0.35) ** 2))
    power[0, 0] = 0
    return power.astype(np.float32)


class Aligner:
    """Aligns images to one template. `power` is S; all ones gives plain Lucas-Kanade."""

    def __init__(self, template: Array, grid: Grid, window: Array, power: Array) -> None:
        template = template.astype(np.float32)
        down, across = np.gradient(template, grid.pitch)
        u = grid.points()
        # The template itself is a fifth basis image, which takes up any change of contrast.
        basis = np.array([across * u.real + down * u.imag, down * u.real - across * u.imag, across, down, template])
        self._window, self._root = window, np.repeat(np.sqrt(power)[..., None], 2, axis=2)
        self._mean = (window / window.sum()).ravel() * (power[0, 0] == 0)  # a bank without DC ignores brightness
        centred = basis - (basis.reshape(5, -1) @ self._mean)[:, None, None]
        weighted = (window * np.fft.irfft2(power * np.fft.rfft2(window * centred), template.shape)).reshape(5, -1)
        weighted -= weighted.sum(axis=1, keepdims=True) * self._mean
        self._update = (np.linalg.pinv(weighted @ basis.reshape(5, -1).T) @ weighted).astype(np.float32)
        self._reference = self._filtered(template)
        self._tolerance = 0.04 * grid.pitch

    def _filtered(self, patch: Array) -> Array:
        values = patch.astype(np.float32)
        spectrum = cv2.dft((values - values.ravel() @ self._mean) * self._window, flags=cv2.DFT_COMPLEX_OUTPUT)
        flat = (spectrum[:, : self._root.shape[1]] * self._root).ravel()
        return np.asarray(flat / (math.sqrt(flat @ flat) + 1e-3))

    def align(self, sample: Sampler, pose: Pose, iterations: int = 12) -> tuple[Pose, Array]:
        """The aligned pose, and the last patch that was read on the way to it."""
        patch = sample(pose)
        for left in reversed(range(iterations)):
            grow, turn, x, y, gain = (self._update @ patch.ravel().astype(np.float32)).tolist()
            if gain < 0.05:
                break
            change, shift = complex(grow, turn) / gain, complex(x, y) / gain
            size = abs(shift) + 0.3 * abs(change)
            if size < self._tolerance / 2:  # not moving at all keeps a still picture's crop still
                break
            damping = min(1.0, 0.08 / (size + 1e-12))
            scale = pose.scale / (1 + change * damping)
            pose = Pose(pose.centre - scale * shift * damping, scale)
            if size < self._tolerance or not left:
                break
            patch = sample(pose)
        return pose, patch

    def match(self, patch: Array) -> float:
        """Correlation with the template under the Fourier weighting, from -1 to 1."""
        return float(self._filtered(patch) @ self._reference)
