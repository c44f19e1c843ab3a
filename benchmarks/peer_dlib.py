"""The peer of the visual front end: dlib's HOG detector and 68 landmarks on every frame of the videos given."""

import sys
from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np
from avfuse.io.media import read_frames

if __name__ == "__main__":
    spec = find_spec("face_recognition_models")  # not imported: it needs the retired pkg_resources
    assert spec and spec.origin
    landmarks = dlib.shape_predictor(str(Path(spec.origin).parent / "models" / "shape_predictor_68_face_landmarks.dat"))
    detect = dlib.get_frontal_face_detector()
    for video in sys.argv[1:]:
        for frame in read_frames(Path(video)):
            image = np.ascontiguousarray(frame.image)
            for face in detect(image, 0):
                landmarks(image, face)
