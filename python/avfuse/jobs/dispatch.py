"""`avfuse step NAME ...`: every leaf script comes here."""

import argparse
import hashlib
import importlib
import inspect
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from avfuse.errors import AvfuseError, describe
from avfuse.jobs import staging
from avfuse.jobs.cache import Record, reads
from avfuse.jobs.messages import say
from avfuse.jobs.run import Run, current_run
from avfuse.jobs.runner import launcher, logging_to
from avfuse.settings import OPTIONS, add_option, convert, cores, option_name
from avfuse.steps import MODULES, UNCACHED, UNLOGGED

Step = Callable[..., None]


def _parser(name: str, step: Step) -> argparse.ArgumentParser:
    """The step's positional parameters are its paths, and its keyword-only ones are options."""
    parser = argparse.ArgumentParser(
        f"{name}.sh",
        description=inspect.getdoc(step),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    shown = []
    for parameter in inspect.signature(step).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY:
            add_option(parser, parameter.name)
            continue
        label = f"<{parameter.name.replace('_', '-')}>"
        if parameter.annotation == list[Path]:
            parser.add_argument(parameter.name, metavar=label, nargs="+", help=argparse.SUPPRESS)
            shown.append(f"{label}...")
        elif parameter.default is None:
            parser.add_argument(parameter.name, metavar=label, nargs="?", help=argparse.SUPPRESS)
            shown.append(f"[{label}]")
        else:
            parser.add_argument(parameter.name, metavar=label, help=argparse.SUPPRESS)
            shown.append(label)
    parser.add_argument("--nj", metavar="N", help="parallel jobs (default: one per core)")
    parser.add_argument("--cmd", help="local (the default), 'slurm [options]', or a Kaldi launcher")
    parser.usage = f"%(prog)s [options] {' '.join(shown)}"
    return parser


def _path(text: str) -> Path:
    if not text:
        raise AvfuseError("a folder's name is empty")
    path = Path(text).absolute()
    return path.resolve() if ".." in path.parts else path


def _arguments(step: Step, given: dict[str, Any], run: Run | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The step's arguments, and the settings among them that came from the run. An empty option counts as absent."""
    arguments: dict[str, Any] = {}
    inherited = {}
    for name, parameter in inspect.signature(step).parameters.items():
        value = given[name]
        if parameter.kind is not parameter.KEYWORD_ONLY:
            if value is not None:
                arguments[name] = [_path(each) for each in value] if isinstance(value, list) else _path(value)
            continue
        if not value and run and name in run.settings:
            value = inherited[name] = run.settings[name]
        absent = value is None or value == ""
        arguments[name] = OPTIONS[name].default if absent else convert(name, value, Path(), option_name(name))
        if isinstance(arguments[name], Path) and arguments[name].is_file():
            reads(arguments[name])
    return arguments, inherited


def _perform(name: str, words: list[str], run: Run | None) -> Record:
    step: Step = getattr(importlib.import_module(f"avfuse.steps.{MODULES[name]}"), name)
    given = vars(_parser(name, step).parse_args(words))
    arguments, inherited = _arguments(step, given, run)
    nj = given["nj"] or os.environ.get("AVFUSE_NJ") or str(cores())
    if not nj.isdecimal() or not int(nj):
        raise AvfuseError(f"--nj: expected a whole number from 1, not '{nj}'")
    launcher.nj, launcher.root = int(nj), Path.cwd()
    launcher.cmd = (given["cmd"] or os.environ.get("AVFUSE_CMD", "")).strip() or "local"
    paths = [each.name for each in inspect.signature(step).parameters.values() if each.kind is not each.KEYWORD_ONLY]
    *others, folder = (arguments[each] for each in paths if each in arguments)
    if any(isinstance(other, Path) and other.resolve() == folder.resolve() for other in others):
        raise AvfuseError(f"{name}: {folder} is one of the inputs; write elsewhere")
    if run:
        os.chdir(run.origin)  # where the user's pipes and relative paths start from
    log = staging.output(folder) / "log" / f"{name}.log"
    try:
        with logging_to(log):
            step(**arguments)
    except (AvfuseError, OSError) as error:
        message = describe(error)
        raise AvfuseError(message if "\n  log: " in message else f"{name}: {message}\n  log: {log}") from None
    if name in UNLOGGED:
        shutil.rmtree(log.parent, ignore_errors=True)
    elif not log.stat().st_size:
        log.unlink()
    outputs = staging.publish(name, displace=run is not None)
    return Record.of(
        run.name if run else "", step.__module__, words, inherited, outputs, staging.stamp_of(folder, name)
    )


def dispatch(name: str, words: list[str]) -> None:
    """By hand, a step always runs. In a run, its stage's mode decides: check, redo or resume."""
    if name not in MODULES:
        raise AvfuseError(f"there is no step {name}; there are {', '.join(sorted(MODULES))}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the jobs are stopped too
    run = current_run()
    mode = os.environ.get("AVFUSE_MODE") or "resume"
    if not run or not words or name in UNCACHED:
        _perform(name, words, run)
        return
    folder = os.path.abspath(words[-1])
    place = run.home / "steps" / f"{name}.{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}.json"
    record = Record.load(place)
    objection = record.objection(words, run.settings) if record else "is missing"
    if mode == "check":
        if objection:
            raise AvfuseError(
                f"--stage {run.first} needs {folder}, which {objection}; "
                f"run from --stage {os.environ['AVFUSE_STAGE']}, or without --stage"
            )
        return
    if record and not objection and (record.run == run.name or (mode == "resume" and record.is_untouched())):
        return
    place.unlink(missing_ok=True)
    started = time.monotonic()
    record = _perform(name, words, run)
    record.save(place)
    if len(record.outputs) > 1:
        shown = os.path.relpath(folder, os.path.realpath(run.settings["pool"] or run.work))
        say(f"  {shown}: {name} ({time.monotonic() - started:.1f} s)")
