"""The bodies of the shell steps: one function each.

A function's positional parameters are the script's paths, its keyword-only parameters are options from `settings`, and
its docstring is the usage message. It opens inputs through `inputs`, and writes only into `output(...)` folders.
"""

import importlib

_STEPS = {
    "data": "draw_demo prepare_data extract_sound check_vocabulary",
    "labels": "cut_recordings label label_words",
    "lang": "prepare_lang mkgraph",
    "features": "make_plp make_features augment make_lips augment_lips",
    "external": "import_model adapt_audio reestimate",
    "pretrained": "fetch_model train_pretrained tune_words decode_words decode_unadapted",
    "audio": "train_mono train_lda_mllt train_sat align",
    "visual": "sync_lips train_visual train_perceptron train_networks fuse",
    "tuning": "tune_shares tune_weights tune_scales",
    "weights": "train_weights",
    "decoding": "adapt_speakers decode_fused sweep",
    "scoring": "score",
    "export": "export",
    "remove": "remove",
    "results": "report report_folds",
    "letters": "cut_letters letter_sound letter_lips classify_letters choose_rules report_letters",
}
MODULES = {step: module for module, steps in _STEPS.items() for step in steps.split()}
UNCACHED = ("check_vocabulary", "remove", "report", "report_folds", "report_letters")  # they always run
UNLOGGED = (*UNCACHED, "export")  # a log would be litter in their folders


def load_steps() -> None:
    """A run does this once for all its steps. So a step's module must import optional packages only when it runs."""
    for module in _STEPS:
        importlib.import_module(f"{__name__}.{module}")
