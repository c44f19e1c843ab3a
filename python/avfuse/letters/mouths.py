"""The letters' visual features: eigenlips, or the DCT of centred crops."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from avfuse.arrays import Array
from avfuse.data.shards import join_indexes, lips_entry, read_lips, shards_of, write_shard
from avfuse.errors import AvfuseError
from avfuse.models.lda import estimate_pca
from avfuse.vision.centre import common_outline, offset_from, outline, shifted
from avfuse.vision.features import Lips, describe_crops


def _all_lips(folder: Path) -> Iterator[tuple[int, list[tuple[str, Lips, Array]]]]:
    for shard in shards_of(folder):
        clips = list(read_lips(folder, shard, crops=True))
        if any(lips.crops is None for _, lips in clips):
            raise AvfuseError("the letter study needs pictures of the mouth, not --visual-features")
        yield shard, [(key, lips, lips.crops) for key, lips in clips if lips.crops is not None]


def eigenlips(folder: Path, lips: Path, training: Path, count: int) -> None:
    """Each picture's weights on the training pictures' principal components, less the clip's mean."""

    def rows(crops: Array) -> Array:
        flat = crops.reshape(len(crops), -1).astype(np.float32) / 255
        return np.asarray(flat - flat.mean(axis=0))

    transform = estimate_pca(
        np.vstack([rows(crops)[::2] for _, clips in _all_lips(training) for _, _, crops in clips]), count
    )
    for shard, clips in _all_lips(lips):
        weights = (
            (key, replace(own, features=rows(crops) @ transform[:, :-1].T + transform[:, -1]))
            for key, own, crops in clips
        )
        write_shard(folder, shard, ((key, lips_entry(own, crops=False)) for key, own in weights))
    join_indexes(folder)


def centre_lips(folder: Path, lips: Path, training: Path | None) -> None:
    """The clips, shifted so that their mouths lie where the training clips' do. Tracked ones need no `training`."""
    outlines = [outline(crops) for _, clips in _all_lips(training) for _, _, crops in clips] if training else []
    template = common_outline(outlines) if outlines else None

    def centred(own: Lips, crops: Array) -> Lips:
        if template is None:
            return own
        return describe_crops(own.times, own.confidence, shifted(crops, offset_from(template, outline(crops))))

    for shard, clips in _all_lips(lips):
        write_shard(folder, shard, ((key, lips_entry(centred(own, crops))) for key, own, crops in clips))
    join_indexes(folder)
