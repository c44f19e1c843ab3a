"""`avfuse run`: one recipe in one locked work folder."""

from pathlib import Path

from avfuse.errors import AvfuseError
from avfuse.jobs.runner import launcher
from avfuse.jobs.work import StopStage, Work, say
from avfuse.kaldi.install import program_folders
from avfuse.recipe.sentences import run_sentences
from avfuse.recipe.settings import Settings
from avfuse.recipe.stages import LETTER_STAGES, SENTENCE_STAGES
from avfuse.report.page import write_report
from avfuse.report.results import closing_table, write_results


def _check_apart(work: Path, settings: Settings) -> None:
    """Steps empty their own folders, so no input may lie in one, and the run must not change its own inputs."""
    for name in (
        "data",
        "audio_model",
        "external_data",
        "noise_dir",
        "visual_features",
        "lexicon",
        "arpa",
        "phone_map",
    ):
        if (path := getattr(settings, name)) is None:
            continue
        own, root = path.resolve(), work.resolve()
        written = own == root / "data" or any(
            (each / ".done").exists() for each in (own, *own.parents) if each.is_relative_to(root)
        )
        if written or root.is_relative_to(own):
            raise AvfuseError(f"--{name.replace('_', '-')} {path} and --work {work} overlap; choose another --work")


def run_recipe(
    corpus: str, settings: Settings, root: Path, first: int | None, last: int | None, nj: int, cmd: str
) -> None:
    letters = settings.study == "letters"
    stages = LETTER_STAGES if letters else SENTENCE_STAGES
    if first is not None and first > min(len(stages) - 1, len(stages) if last is None else last):
        raise AvfuseError(f"--stage {first} lies past the last stage to run; the stages are 0 to {len(stages) - 1}")
    if (corpus == "avletters") != letters and corpus != "grid":
        raise AvfuseError("--study letters goes with --corpus avletters or grid, and avletters has no other study")
    _check_apart(root, settings)
    program_folders()
    work = Work(root, first, last)
    launcher.cmd, launcher.nj, launcher.root = cmd, nj, work.root
    title = (
        "demo: SYNTHETIC talkers, so these figures say nothing about accuracy"
        if corpus == "demo"
        else corpus + " letters" * (corpus == "grid" and letters)
    )
    with work.locked():
        try:
            if letters:
                from avfuse.recipe.letters import run_letters

                outcome = run_letters(work, corpus, settings)
            else:
                outcome = run_sentences(work, corpus, settings)
        except StopStage:
            say(f"stopped after stage {last}")
            return
        write_report(work.root / "report.html", title, settings, outcome)
        write_results(work.root, outcome, synthetic=corpus == "demo")
    print(closing_table(title, outcome))
    print(f"Results: {work.root / 'results.tsv'}\nReport:  {work.root / 'report.html'}")
