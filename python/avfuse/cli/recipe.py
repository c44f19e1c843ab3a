"""`avfuse run`, and the commands that set up its surroundings."""

import argparse
import os
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from avfuse.cli.command import Commands, add_command, positive
from avfuse.errors import AvfuseError
from avfuse.jobs.stages import LETTER_STAGES, SENTENCE_STAGES
from avfuse.pretrained import is_hub_name, preload_for
from avfuse.settings import CORPORA, FIELDS, Settings, add_option, cores, is_path, option_name


def _typed(options: argparse.Namespace, work: Path) -> dict[str, str]:
    """The corpus, the configuration and the settings as typed. `--stage` without `--data` recalls the last run's."""
    from avfuse.jobs.run import last_run

    typed = {name: vars(options)[name] for name in ("corpus", "config", *FIELDS) if vars(options)[name] is not None}
    for name, value in typed.items():
        if name == "audio_model" and is_hub_name(value):
            continue
        if (name == "config" and os.path.isfile(value)) or (name in FIELDS and is_path(name)):
            typed[name] = str(Path(value).expanduser().absolute())
    last = last_run(work) if options.stage is not None and "data" not in typed else None
    if last and typed.get("corpus", last.typed["corpus"]) == last.typed["corpus"]:
        return last.typed | typed
    return {"corpus": "demo", "config": "default", "origin": os.getcwd()} | typed


def _check_apart(work: Path, settings: Settings) -> None:
    """The run must not change its own inputs."""
    root = work.resolve()
    for name, path in vars(settings).items():
        if isinstance(path, Path) and path.is_absolute():
            own = path.resolve()
            inside = (each for each in (own, *own.parents) if each.is_relative_to(root) and each != root)
            if root.is_relative_to(own) or own == root / "data" or any(any(each.glob(".done*")) for each in inside):
                raise AvfuseError(f"{option_name(name)} {path} and --work {work} overlap; choose another --work")


def _plain(value: object) -> Any:
    """A setting as JSON and the shell can hold it."""
    return str(value) if isinstance(value, Path) else list(value) if isinstance(value, tuple) else value


def _places(work: Path) -> dict[str, str]:
    """Step options that every step of a run has in common."""
    return {"pronunciations": str(work / "data/local/dict/lexicon.txt")}


def run(options: argparse.Namespace) -> int:
    """Run the recipe: prepare, train, tune, decode and report."""
    from avfuse.configuration import load_settings, recipe_folder
    from avfuse.jobs.run import Run, run_script
    from avfuse.kaldi.install import search_path

    work = (options.work or Path("work", options.corpus or "demo")).absolute()
    typed = _typed(options, work)
    corpus = typed["corpus"]
    settings = load_settings(corpus, typed["config"], {name: typed[name] for name in FIELDS if name in typed})
    stages = LETTER_STAGES if settings.study == "letters" else SENTENCE_STAGES
    last = len(stages) - 1 if options.stop_stage is None else min(options.stop_stage, len(stages) - 1)
    if (options.stage or 0) > last:
        raise AvfuseError(f"--stage {options.stage} lies past the last stage to run, which is {last}")
    if not options.cmd.strip():
        raise AvfuseError("--cmd is empty; use local, slurm, or a Kaldi launcher such as queue.pl")
    _check_apart(work, settings)
    if options.download:
        from avfuse.corpora.zenodo import RECORD, download

        if corpus != "grid" or not settings.data:
            raise AvfuseError("--download goes with --corpus grid")
        download(
            settings.data, options.download.replace(",", " ").split(), os.environ.get("AVFUSE_GRID_RECORD", RECORD)
        )
    values = {name: _plain(value) for name, value in asdict(settings).items()}
    values |= {"corpus": corpus, "fold": 0, "pool": None}
    origin = typed["origin"] if os.path.isdir(typed["origin"]) else os.getcwd()
    recipe = recipe_folder()
    name, script = f"{os.getpid()}-{time.time()}", str((options.script or recipe / "run.sh").absolute())
    this = Run(name, script, str(work), origin, options.stage, options.stop_stage, typed, values | _places(work))
    environment = {"PATH": search_path(), "AVFUSE_NJ": str(options.nj), "AVFUSE_CMD": options.cmd}
    preload_for(settings.audio_model)
    return run_script(recipe, this, environment, options.main)


def run_fold(options: argparse.Namespace) -> int:
    """Within a run with --folds, run its script for one fold, in WORK/foldN."""
    from avfuse.configuration import recipe_folder
    from avfuse.jobs.run import current_run, run_script

    if not (whole := current_run()):
        raise AvfuseError("this is for local/run_folds.sh; use ./run.sh --folds N")
    work = Path(whole.work, f"fold{options.fold}")
    settings = whole.settings | _places(work) | {"fold": options.fold, "pool": whole.work}
    jobs = int(os.environ["AVFUSE_NJ"])
    side_by_side = min(jobs, whole.settings["folds"] - (options.fold - 1) // jobs * jobs)
    own = replace(whole, work=str(work), settings=settings)
    return run_script(recipe_folder(), own, {"AVFUSE_NJ": str(jobs // side_by_side)}, options.main)


def step(options: argparse.Namespace) -> None:
    """Run one step's body. The scripts in steps/, utils/ and local/ call this."""
    from avfuse.jobs.dispatch import dispatch

    dispatch(options.name, options.words)


def recipe_path(_: argparse.Namespace) -> None:
    """Print the folder that holds run.sh, steps/, utils/ and local/."""
    from avfuse.configuration import recipe_folder

    print(recipe_folder())


def kaldi_path(_: argparse.Namespace) -> None:
    """Print the folders that PATH needs for Kaldi and sox, installing them and the face networks if missing."""
    from avfuse.kaldi.install import program_folders
    from avfuse.vision.weights import network_folder

    network_folder()
    print(os.pathsep.join(program_folders()))


def slurm(options: argparse.Namespace) -> None:
    """Run an array of jobs on Slurm and wait, as Kaldi's launchers do.

    avfuse slurm --mem 2G JOB=1:8 exp/log/step.JOB.log command argument.JOB
    """
    from avfuse.jobs.slurm import launch

    named = {
        "mem": options.mem,
        "time": options.time,
        "partition": options.partition,
        "cpus-per-task": options.num_threads,
    }
    flags = [f"--{name}={value}" for name, value in (named | {"gpus": options.gpu}).items() if value]
    launch(options.words, [*flags, *options.sbatch], options.max_jobs_run)


def _stage(text: str) -> int:
    return positive(str(int(text) + 1)) - 1


def register(commands: Commands) -> None:
    lists = {"stages": SENTENCE_STAGES, "stages of the letter study": LETTER_STAGES}
    epilog = "\n\n".join(
        f"{name}:\n" + "\n".join(f"  {n}  {title}" for n, title in enumerate(titles)) for name, titles in lists.items()
    )
    parser = add_command(commands, "run", run, epilog)
    parser.usage = "%(prog)s [--corpus NAME] [--data DIR] [--work DIR] [--config NAME|FILE] [--stage N] [options]"
    parser.add_argument("--corpus", choices=CORPORA, help="default: demo, which is synthetic")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where everything is written (default: work/CORPUS)")
    parser.add_argument("--config", metavar="NAME|FILE", help="default, paper, neural, or a TOML file of settings")
    parser.add_argument("--stage", type=_stage, metavar="N", help="redo stage N and the later ones (default: resume)")
    parser.add_argument("--stop-stage", type=_stage, metavar="N", help="stop after stage N")
    parser.add_argument(
        "--nj", type=positive, default=cores(), metavar="N", help="parallel jobs (default: one per core)"
    )
    parser.add_argument(
        "--cmd", default=os.environ.get("AVFUSE_CMD") or "local", help="local, 'slurm [options]', or a Kaldi launcher"
    )
    parser.add_argument(
        "--download", metavar="TALKERS", help="first fetch these GRID talkers (s1,s2 or all) into --data"
    )
    group = parser.add_argument_group("settings, which override those of --config (lists are comma-separated)")
    for name in FIELDS:
        add_option(group, name)
    parser.add_argument("--script", type=Path, help=argparse.SUPPRESS)  # an edited run.sh names itself

    parser = add_command(commands, "step", step)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="ARGUMENT...")

    add_command(commands, "run-fold", run_fold).add_argument("fold", type=positive, metavar="N")
    add_command(commands, "recipe-path", recipe_path)
    add_command(commands, "kaldi-path", kaldi_path)

    parser = add_command(commands, "slurm", slurm)
    parser.add_argument("--mem", help="memory per job, such as 2G")
    parser.add_argument("--time", help="time limit per job, such as 1:00:00")
    parser.add_argument("--partition")
    parser.add_argument("--num-threads", type=positive, metavar="N", help="cores per job")
    parser.add_argument("--gpu", type=int, metavar="N", help="GPUs per job")
    parser.add_argument("--max-jobs-run", type=positive, metavar="N", help="most jobs at once")
    parser.add_argument(
        "--sbatch", action="append", default=[], metavar="OPTION", help="passed on, as in --sbatch=--account=lab"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="JOB=1:N LOG COMMAND...")
