"""Lang folders and decoding graphs."""

from pathlib import Path

from avfuse import inputs
from avfuse.errors import some
from avfuse.io.text import read_table, read_text, write_lines, write_table
from avfuse.jobs.cache import reads
from avfuse.jobs.messages import say
from avfuse.jobs.staging import output
from avfuse.lang.dictionary import EXTERNAL, Dictionary
from avfuse.lang.grammar import Grammar, grammar_fst, is_pruned, write_const_arpa
from avfuse.lang.graph import make_graph
from avfuse.lang.lang import OF_PHONES, Lang, bare, new_phone_set
from avfuse.lang.lexicon import UNKNOWN, without_stress
from avfuse.lang.model_lexicon import OWN_LEXICON, fit_to_model
from avfuse.lang.prepare import make_lang, phones_as_words
from avfuse.models.importers import phones_of
from avfuse.models.mdl import read_topology
from avfuse.models.streams import loop_scale_of
from avfuse.scoring.scores import spell


def prepare_lang(
    local_dir: Path,
    lang_dir: Path,
    *,
    like: Path | None,
    phones: bool,
    with_external_data: bool,
    arpa: Path | None,
    phone_map: Path | None,
) -> None:
    """Make a lang folder, with its G.fst, from what a data preparation script left in <local-dir>.

    --like may name an imported model or another lang folder. The test set's words are not used.
    """
    dictionary, out = Dictionary(local_dir), output(lang_dir)
    words = dictionary.words_of(["train", "tune", EXTERNAL] if with_external_data else ["train", "tune"])
    stressed = dictionary.spellings(words)
    lexicon = without_stress(stressed)
    grammar = Grammar(dictionary.slots, arpa, dictionary.sentences("train"))
    phone_set, topo, mapping = new_phone_set(lexicon, positional=True), "", {}
    imported = like and not (like / "L.fst").exists()
    if like and imported:
        reads(like / "phones.json")
        phone_set, topo = phones_of(inputs.model(like)), read_topology(like / "final.mdl")
        mapping = read_table(phone_map) if phone_map else {}
    elif like:
        phone_set, topo = Lang(inputs.lang(like)).phones, read_text(like / "topo")
    if phones:
        grammar = Grammar(sentences=[spell(sentence, lexicon) for sentence in grammar.sentences])
        lexicon = phones_as_words(lexicon, phone_set, mapping)
        write_lines(out / "phones" / OF_PHONES, ["The words of this lang are phones."])
    elif like and imported:
        reads(like / OWN_LEXICON)
        lexicon = fit_to_model(stressed, like, map(bare, phone_set.ids), mapping)
    make_lang(out, lexicon, phone_set, topo)
    (out / "G.fst").write_bytes(grammar_fst(grammar, Lang(out)))
    if grammar.arpa and is_pruned(grammar):
        write_const_arpa(out / "G.carpa", grammar.arpa, Lang(out))
    unspelled = {word: count for word, count in words.most_common() if word not in stressed and word != UNKNOWN}
    if unspelled and not phones:
        write_table(out / "unspelled.txt", unspelled)
        say(
            f"  {len(unspelled)} words ({sum(unspelled.values())} tokens) have no pronunciation, "
            f"such as {some(unspelled, 5)}: see {lang_dir / 'unspelled.txt'}"
        )


def mkgraph(lang_dir: Path, model_dir: Path, graph_dir: Path) -> None:
    """Make a decoding graph. If the lang has a G.carpa, lattices from this graph are rescored with it."""
    hmm = inputs.tuned(model_dir, lang_dir).system.hmm
    reads(lang_dir / "G.carpa")
    make_graph(output(graph_dir), hmm, lang_dir, inputs.grammar(lang_dir), loop_scale_of(hmm))
