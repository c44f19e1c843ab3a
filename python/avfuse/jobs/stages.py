"""The stages' titles, apart from the recipes so that `--help` need not load those."""

SENTENCE_STAGES = (
    "prepare the data, the lexicon and any external model",
    "audio features, clean and noisy",
    "track mouths and compute visual features",
    "train the audio model",
    "train and adapt the external audio model",
    "train the visual streams",
    "tune stream weights, beam, grammar scale and insertion penalty",
    "decode and score",
    "write model/, results.tsv and report.html",
)
LETTER_STAGES = (
    "prepare the letters",
    "features, clean and noisy",
    "train the classifiers and score every letter",
    "choose the fusion rules' settings by cross-validation",
    "write results.tsv and report.html",
)
