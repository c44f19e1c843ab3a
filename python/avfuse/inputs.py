"""Opening a step's inputs. Each is checked, and the files that the step will read are noted for the cache."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from avfuse.audio.noise import find_noises
from avfuse.data.conditions import CLEAN, Noises, rank_of
from avfuse.data.source import Source, table_at
from avfuse.decoding.tuned import SYSTEM_FILE, Tuned, read_tuned, scorable
from avfuse.errors import AvfuseError, some
from avfuse.fusion.system import System
from avfuse.io.media import ArchiveEntry, Command
from avfuse.io.tables import index_table
from avfuse.io.text import read_table, read_text
from avfuse.jobs.cache import TREE, reads, reads_in
from avfuse.jobs.staging import scratch_in
from avfuse.kaldi.alignments import job_files, read_alignments, unpack_alignments
from avfuse.kaldi.datadir import TABLES, Utterance, read_data
from avfuse.kaldi.options import read_normalisation
from avfuse.lang.graph import GRAPH, is_large
from avfuse.lang.lang import Lang, read_symbols
from avfuse.lang.lexicon import Lexicon, read_lexicon, without_stress
from avfuse.models import streams

OFFSETS = "offsets"
_FEATURE_FILES = ("text", "utt2spk", "frontend.json", "frame_shift", "condition.json", "origin")


def _require(folder: Path, kind: str, *names: str) -> None:
    if missing := [name for name in names if not (folder / name).exists()]:
        raise AvfuseError(f"{folder} is not {kind}: it has no {some(missing)}")


def _tables(folder: Path, *names: str) -> None:
    """scp files, and the archives behind them."""
    for path in (folder / name for name in names):
        reads(path)
        if path.exists():
            reads(*{place.rpartition(":")[0] or place for place in table_at(path).values()})


def media(own: Iterable[Utterance], sound: bool = True, video: bool = True) -> None:
    """A data directory only names its recordings, so a step that reads them depends on them as well."""
    for each in own:
        if video or not each.sound:
            reads(each.video)
        if not sound:
            continue
        if isinstance(each.sound, Command):
            reads(*each.sound.files())
        else:
            reads(each.sound.archive if isinstance(each.sound, ArchiveEntry) else each.sound)


def utterances(data_dir: Path, transcribed: bool = True) -> list[Utterance]:
    reads_in(data_dir, *TABLES)
    return read_data(data_dir, transcribed)


def noises(noise_dir: Path | None) -> Noises:
    if noise_dir:
        reads_in(noise_dir, TREE)
    return find_noises(noise_dir)


def table(path: Path) -> None:
    """A user's ark or scp file."""
    reads(path, *{place.rpartition(":")[0] for place in index_table(path).values()} if path.suffix == ".scp" else ())


def lips(folder: Path) -> Path:
    _tables(folder, "feats.scp", "track.scp", "mouths.scp", "motion.scp")
    reads_in(folder, "lips.json", "face.mat")
    return folder


def lips_of(data_dir: Path) -> Path:
    """Its own, or those of the data directory that its features were made from."""
    reads(data_dir / "lips" / "feats.scp")
    if (data_dir / "lips" / "feats.scp").exists():
        return lips((data_dir / "lips").resolve())
    if (data_dir / "origin").exists():
        return lips_of(Path(read_text(data_dir / "origin").rstrip("\n")))
    raise AvfuseError(f"{data_dir} has no lips; run steps/make_lips.sh on it")


def is_single(data_dir: Path) -> bool:
    """Whether it is one data directory, and not a folder with one for each noise condition."""
    return (data_dir / "feats.scp").exists()


def home_of(folder: Path, data_dir: Path, source: Source) -> Path:
    """Where a source's results go: each condition has a subfolder, but a lone data directory needs none."""
    return folder if is_single(data_dir) else folder / source.condition


def condition_folders(data_dir: Path) -> list[Path]:
    """The data directory itself, or those in it, clean speech first."""
    if is_single(data_dir):
        return [data_dir]
    reads_in(data_dir, "*/feats.scp")
    found = [path.parent for path in sorted(data_dir.glob("*/feats.scp")) if (path.parent / "utt2spk").exists()]
    return sorted(found, key=lambda folder: (rank_of(folder), folder.name != CLEAN)) or [data_dir]


def _check_front_end(source: Source, hmm: Path) -> None:
    if source.is_ours and (hmm / "frontend.json").exists() and streams.front_end_of(hmm) != source.front:
        raise AvfuseError(f"the features in {source.sound} are not those of {hmm}; use steps/make_features.sh")


def sources(
    data_dir: Path, hmm: Path | None = None, seen: bool = False, transforms: Path | None = None
) -> list[Source]:
    """A data directory with features, or each of a folder's, clean speech first, as the model `hmm` takes them."""
    result = []
    for folder in condition_folders(data_dir):
        _require(folder, "a data directory with features", "feats.scp", "utt2spk")
        reads_in(folder, *_FEATURE_FILES)
        _tables(folder, "feats.scp", "levels.scp", "cmvn.scp", "memory.scp")
        name = folder.name if folder != data_dir or rank_of(folder) else CLEAN
        source = Source(folder, folder, lips_of(folder) if seen else None, name)
        if hmm:
            source = replace(source, normalise=read_normalisation(hmm))
            _check_front_end(source, hmm)
        if not source.is_ours and source.normalise != "none":
            _require(folder, "ready for this model", "cmvn.scp")
        for path in (folder / "utt2spk", *folder.glob("text")):
            if absent := table_at(folder / "feats.scp").keys() - table_at(path):
                raise AvfuseError(f"{path} lacks {some(sorted(absent))}, which feats.scp has")
        result.append(_with_transforms(source, transforms, hmm) if transforms else source)
    return result


def scorable_sources(data_dir: Path, system: System, transforms: Path | None = None) -> list[Source]:
    return scorable(system, sources(data_dir, system.hmm, system.sees, transforms))


def decodes(decode_dir: Path, data_dir: Path, own: Sequence[Source]) -> list[tuple[Source, Path]]:
    """Each source with the folder of its lattices."""
    pairs = [(source, home_of(decode_dir, data_dir, source)) for source in own]
    for _, folder in pairs:
        reads_in(folder, "lat.*.gz")
    return pairs


def within(own: Sequence[Source], data_dir: Path, decode_dir: Path | None, graph_dir: Path) -> list[Source]:
    """The sources with their lattices in `decode_dir`, where the graph is too large to search again."""
    if not decode_dir or not is_large(graph_dir):
        return list(own)
    return [replace(source, lattices=folder) for source, folder in decodes(decode_dir, data_dir, own)]


def _with_transforms(source: Source, folder: Path, hmm: Path | None) -> Source:
    reads_in(folder, "trans.*", "*/trans.*")
    for place in (folder / source.condition, folder):
        if (place / "trans.1").exists():
            return replace(source, fmllr=place)
    if not folder.is_dir() or (hmm and streams.is_speaker_adapted(hmm)):
        raise AvfuseError(f"{folder} holds no fMLLR transforms: it has no trans.1")
    return source


def lang(lang_dir: Path) -> Path:
    _require(lang_dir, "a lang folder", "words.txt", "phones.txt", "L.fst", "oov.txt", "phones/silence.csl")
    reads_in(lang_dir, "words.txt", "phones.txt", "topo", "oov.*", "L.fst", "L_disambig.fst", "phones/*")
    return lang_dir


def grammar(lang_dir: Path) -> bytes:
    _require(lang(lang_dir), "a lang folder with a grammar", "G.fst")
    reads(lang_dir / "G.fst")
    return (lang_dir / "G.fst").read_bytes()


def graph(graph_dir: Path) -> Path:
    _require(graph_dir, "a graph folder", GRAPH, "words.txt", "phones.txt", "phones/silence.csl")
    reads_in(graph_dir, GRAPH, "words.txt", "phones.txt", "transitions.int", "phones/*", "G.*")
    return graph_dir


def stream(folder: Path) -> Path:
    reads_in(folder, *streams.FILES)
    _tables(folder, *(path.name for path in folder.glob("likes.*.scp")))
    return folder


def model(model_dir: Path, lang_dir: Path | None = None) -> Path:
    """A folder with an HMM, whose phones must be those of the lang or graph folder."""
    _require(model_dir, "a model folder", "final.mdl", "tree")
    if lang_dir and (model_dir / "phones.txt").exists():
        ours, theirs = (
            {name: number for name, number in read_symbols(folder / "phones.txt").items() if name[0] != "#"}
            for folder in (model_dir, lang_dir)
        )
        if ours != theirs:
            raise AvfuseError(f"{model_dir} and {lang_dir} have different phones: see their phones.txt")
    return stream(model_dir)


def tuned(model_dir: Path, lang_dir: Path) -> Tuned:
    """A system's folder, or a plain model's. A graph folder serves as `lang_dir`, and is then searched."""
    reads(model_dir / SYSTEM_FILE)
    found = read_tuned(model_dir, lang_dir)
    model(found.system.hmm, lang_dir)
    for folder, _ in found.system.audio + found.system.video:
        stream(folder)
    if found.system.gate:
        reads_in(found.system.gate, "*.ark")
    return found


def alignments(ali_dir: Path, source: Source, out: Path) -> Path:
    """A scratch folder with the alignments of `ali_dir` in the source's shards."""
    _require(ali_dir, "an alignment folder", "ali.1.gz", "final.mdl")
    reads(ali_dir / "num_jobs", *job_files(ali_dir, "ali.JOB.gz"))
    folder = scratch_in(out, "alignments")
    if not unpack_alignments(folder, ali_dir, {key: shard for shard in source.shards for key in source.keys(shard)}):
        raise AvfuseError(f"{ali_dir} aligns none of the utterances of {source.data}")
    first = next(filter(None, (read_alignments(folder, shard) for shard in source.shards)))
    for each in replace(source, lips=None).observe(list(first)):
        if len(first[each.key]) != len(each.times):
            raise AvfuseError(
                f"{each.key} has {len(each.times)} frames in {source.data}, and {len(first[each.key])} in {ali_dir}"
            )
    return folder


def in_step(own: Sequence[Source], folder: Path | None) -> list[Source]:
    """The sources with the offsets that sync_lips.sh left in `folder`."""
    if not folder:
        return list(own)
    reads(folder / OFFSETS)
    offsets = {key: float(value) for key, value in read_table(folder / OFFSETS).items()}
    return [replace(source, offsets=offsets) for source in own]


def lip_copies(clean: Source, folder: Path | None) -> Sequence[Source]:
    """The source, and then the same with each altered copy of its lips."""
    if not folder:
        return [clean]
    reads_in(folder, "*/feats.scp")
    return [clean, *(replace(clean, lips=lips(path.parent)) for path in sorted(folder.glob("*/feats.scp")))]


def phone_lexicon(pronunciations: Path | None, lang_dir: Path) -> Lexicon:
    """The pronunciations that phone accuracy is counted in."""
    if pronunciations:
        return without_stress(read_lexicon(pronunciations))
    return without_stress(Lang(lang_dir).lexicon) if (lang_dir / "phones/align_lexicon.txt").exists() else {}
