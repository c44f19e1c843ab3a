"""`avfuse run`, and the commands that set up its surroundings."""

import argparse
import os
import signal
import sys
from pathlib import Path

from avfuse.cli.command import Commands, add_command, cores, positive
from avfuse.errors import AvfuseError
from avfuse.recipe.settings import CORPORA, FIELDS, load_settings, option_name
from avfuse.recipe.stages import LETTER_STAGES, SENTENCE_STAGES


def run(options: argparse.Namespace) -> None:
    """Run the recipe: prepare, train, tune, decode and report."""
    given = {name: value for name, value in vars(options).items() if name in FIELDS and value is not None}
    settings = load_settings(options.corpus, options.config, given)
    if not options.cmd.strip():
        raise AvfuseError("--cmd is empty; use local, slurm, or a Kaldi launcher such as queue.pl")
    if options.download:
        from avfuse.corpora.zenodo import RECORD, download

        if options.corpus != "grid" or not settings.data:
            raise AvfuseError("--download goes with --corpus grid")
        download(
            settings.data, options.download.replace(",", " ").split(), os.environ.get("AVFUSE_GRID_RECORD", RECORD)
        )
    from avfuse.recipe.run import run_recipe

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the jobs are stopped too
    work = options.work or Path("work", options.corpus)
    run_recipe(options.corpus, settings, work, options.stage, options.stop_stage, options.nj, options.cmd)


def kaldi_path(_: argparse.Namespace) -> None:
    """Print the folders that PATH needs for Kaldi and sox, installing them if they are missing."""
    from avfuse.kaldi.install import program_folders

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


def _shown(default: object) -> str:
    if isinstance(default, tuple):
        return ",".join(map(str, default))
    return str(default).lower()


def register(commands: Commands) -> None:
    lists = {"stages": SENTENCE_STAGES, "stages of the letter study": LETTER_STAGES}
    epilog = "\n\n".join(
        f"{name}:\n" + "\n".join(f"  {n}  {title}" for n, title in enumerate(titles)) for name, titles in lists.items()
    )
    parser = add_command(commands, "run", run, epilog)
    parser.usage = "%(prog)s [--corpus NAME] [--data DIR] [--work DIR] [--config NAME|FILE] [--stage N] [options]"
    parser.add_argument("--corpus", choices=CORPORA, default="demo", help="default: demo, which is synthetic")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where everything is written (default: work/CORPUS)")
    parser.add_argument(
        "--config", default="default", metavar="NAME|FILE", help="default, paper, neural, or a TOML file of settings"
    )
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
    for name, setting in FIELDS.items():
        default = "" if setting.default is None else f" (default: {_shown(setting.default)})"
        choices = setting.metadata["choices"] or (("true", "false") if setting.type is bool else ())
        metavar = (
            "LIST"
            if isinstance(setting.default, tuple)
            else "|".join(choices) or ("PATH" if setting.default is None else "N")
        )
        group.add_argument(option_name(name), metavar=metavar, help=setting.metadata["help"] + default)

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
