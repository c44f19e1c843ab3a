"""An endless supply of training clips, each at a new speed and in new noise."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np
from scipy.signal import resample_poly

from avfuse.arrays import Array
from avfuse.audio.noise import Condition, degrade, draw_noise
from avfuse.data.sound import samples_of
from avfuse.kaldi.datadir import Utterance
from avfuse.pretrained import RATE
from avfuse.pretrained.adaptation import Example
from avfuse.pretrained.network import HOP, levelled

_SPEEDS = range(36, 45)  # fortieths
_NOISE_ALONE = 0.04  # the share of examples without speech, from which the model learns to say nothing


def draw_examples(
    utterances: Sequence[Utterance],
    states: Mapping[str, Array],
    texts: Mapping[str, str],
    silence: int,
    conditions: Sequence[Condition],
    random: np.random.Generator,
) -> Iterator[Example]:
    """`states` has one for every 10 ms. A sentence that many talkers say is drawn less often for each of them."""
    repeats, noisy = Counter(each.words for each in utterances), [each for each in conditions if each.noises]
    for epoch in count():
        for number in random.permutation(len(utterances)):
            each = utterances[number]
            if random.random() > repeats[each.words] ** -0.5:
                continue
            speed, name = int(random.choice(_SPEEDS)), f"{each.key} {epoch}"
            samples = resample_poly(samples_of(each, RATE, Condition()), 40, speed).astype(np.float32)
            places = np.rint(np.arange(len(samples) // HOP * 2) * speed / 40).astype(int)
            wanted, text = states[each.key].take(places, mode="clip"), texts.get(each.key)
            if noisy and random.random() < _NOISE_ALONE:
                samples, _ = draw_noise(len(samples), RATE, noisy[int(random.integers(len(noisy)))], name)
                wanted, text = np.full_like(wanted, silence), text and ""
            else:
                samples = degrade(samples, RATE, conditions[int(random.integers(len(conditions)))], name)
            yield Example(levelled(samples), wanted, text)
