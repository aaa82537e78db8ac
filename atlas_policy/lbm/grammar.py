"""A shallow parser of English commands: what is done, to which thing, from where and to where."""

import itertools
import re
from collections.abc import Container
from dataclasses import dataclass, field

from atlas_policy.lbm import lexicon
from atlas_policy.lbm.lexicon import DETERMINERS, DIRECTIONS, PARTICLES, PREPOSITIONS, PRONOUNS

THING, SOURCE, OTHER, POSTURE = "thing", "source", "other", "posture"
FUNCTION_WORDS = {*DETERMINERS, *PRONOUNS, *PREPOSITIONS, *PARTICLES, "upside-down", "its"}
TYPOGRAPHY = str.maketrans("\u2018\u2019\u00b4`\u201c\u201d\u201e«»…_", "''''" + 5 * '"' + ". ")


@dataclass(frozen=True)
class NounPhrase:
    """A noun with its modifiers. Its role is a preposition's class, or one of those above."""

    role: str
    words: tuple[str, ...]

    @property
    def noun(self) -> str:
        return self.words[-1]


@dataclass
class Imperative:
    """A parsed command. Its last clause says how things end up, and the others are means."""

    phrases: list[NounPhrase] = field(default_factory=list)
    actions: set[str] = field(default_factory=set)  # of all clauses
    last_actions: set[str] = field(default_factory=set)

    @property
    def thing(self) -> NounPhrase | None:
        return self.first(THING)

    @property
    def goal(self) -> NounPhrase | None:
        """Where the thing goes. Later places only describe this one."""
        return next(
            (p for p in self.phrases if p.role not in (THING, SOURCE, OTHER, "using")), None
        )

    def first(self, role: str) -> NounPhrase | None:
        return next((phrase for phrase in self.phrases if phrase.role == role), None)


def tokens(prompt: str) -> list[str]:
    """Split a prompt into words, commas and question marks, without courtesies and idioms."""
    text = " ".join(prompt.lower().translate(TYPOGRAPHY).split())
    for pattern, replacement in lexicon.REWRITES:
        text = pattern.sub(replacement, text)
    found = re.findall(r"upside-down|\w+-of\b|[^\s,.;!?:\"'()\u2013\u2014-]+|[,.;!?]", text)
    words = ["," if word in ".;!" else word for word in found]
    return list(itertools.dropwhile(lambda word: word == ",", words))


def parse_command(
    words: list[str], nouns: Container[str] = (), things: Container[str] = ()
) -> Imperative:
    """Parse tokens. `nouns` are words known to be no verbs, and `things` those that get moved."""
    command = Imperative()
    for is_break, clause in itertools.groupby(words, lexicon.CONJUNCTIONS.__contains__):
        if not is_break:
            _add_clause(command, *_split(list(clause), nouns), things)
    places = [phrase for phrase in command.phrases if phrase.role in ("to", "inside", "on")]
    if places[1:] and places[0].role != "to":  # "move the tyre on the table to the cart"
        command.phrases[command.phrases.index(places[0])] = NounPhrase(SOURCE, places[0].words)
    return command


def singular(word: str) -> str:
    """Strip a regular plural's ending."""
    return re.sub(r"(?<=[^siu])s$", "", re.sub(r"(?<=x|h)es$", "", re.sub("lves$", "lf", word)))


def _add_clause(
    command: Imperative,
    verb: str,
    particles: list[str],
    phrases: list[NounPhrase],
    things: Container[str],
) -> None:
    roles = {phrase.role for phrase in phrases}
    named = next((phrase for phrase in phrases if phrase.role == THING and phrase.words), None)
    if verb == "empty" and SOURCE not in roles and named and named.noun not in things:
        phrases, named = _recast(phrases, {THING: SOURCE}), None  # "empty the bin"
    if "using" in roles and (verb == "load" or THING not in roles):  # "load it with the tyre"
        phrases = _recast(phrases, {THING: "to", "using": THING})
    if verb == "shelve" and roles <= {THING, SOURCE}:
        phrases = [*phrases, NounPhrase("on", ("shelf",))]
    if named and command.thing:  # that was a means: "open the bin and put the plate in it"
        back = [p.role for p in phrases if p.role != THING and not p.words]
        back += [PREPOSITIONS[word] for word in particles if word in PREPOSITIONS]
        particles = [word for word in particles if word not in PREPOSITIONS]
        command.phrases = _recast(command.phrases, {THING: back[0] if back else OTHER})
    command.phrases += [phrase for phrase in phrases if phrase.words]
    has_place = any(phrase.role != THING for phrase in command.phrases)
    command.last_actions = _actions(verb, particles, has_place=has_place)
    command.actions |= command.last_actions


def _split(words: list[str], nouns: Container[str]) -> tuple[str, list[str], list[NounPhrase]]:
    """Return a clause's verb, particles and noun phrases. A pronoun is a phrase without words."""
    verb, particles, phrases, role = "", list[str](), list[NounPhrase](), THING
    first, second = [*words, ""][:2]
    is_noun = singular(first) in nouns and second not in (*DETERMINERS, *PRONOUNS)
    if first in lexicon.VERBS or not (first in FUNCTION_WORDS or is_noun):
        verb, words = (not first.endswith("ed") and _verb(first)) or first, words[1:]
    finds = verb in ("pick", "seek") and first not in lexicon.LIFTING
    waiting = ""  # a preposition that has no noun yet
    for is_function, group in itertools.groupby(words, FUNCTION_WORDS.__contains__):
        run = list(group)
        for word in run if is_function else ():
            if word in PREPOSITIONS:
                is_source = finds and (verb == "seek" or word in ("in", "on", "inside", "at"))
                role, waiting = SOURCE if is_source else PREPOSITIONS[word], word
            elif word in PRONOUNS:
                phrases, waiting = [*phrases, NounPhrase(role, ())], ""
            elif word == "its":
                role = POSTURE
            elif word not in DETERMINERS:
                particles.append(word)
        if is_function:
            continue
        if run[-1] in DIRECTIONS:
            particles.append(run.pop())
        elif verb in ("", "pick") and run[-1] not in nouns and (late := _verb(run[-1])):
            verb, run = late, run[:-1]  # "the leg goes on the shelf", "get the stool flipped"
        if waiting in ("on", "off") and not phrases and verb == "turn":  # "turn on the light"
            particles, role = [*particles, waiting], THING
        if run:
            phrases, waiting = [*phrases, NounPhrase(role, (*run[:-1], singular(run[-1])))], ""
    return verb or "move", [*particles, *filter(None, [waiting])], phrases


def _verb(word: str) -> str | None:
    stem = re.sub("(ing|ed|es|s)$", "", lexicon.IRREGULAR.get(word, word))
    forms = word, stem, stem + "e", stem[:-1], stem[:-1] + "y"
    return next((lexicon.VERBS[form] for form in forms if form in lexicon.VERBS), None)


def _actions(verb: str, particles: list[str], *, has_place: bool) -> set[str]:
    if "upside-down" in particles:
        return {"invert"} if verb in ("turn", *lexicon.HANDLING) else {"invert", verb}
    for particle in particles:
        if phrasal := lexicon.PHRASAL_VERBS.get((verb, particle)):
            verb, particles = phrasal, [other for other in particles if other != particle]
    telling = [singular(p) for p in particles if not (has_place and p in PARTICLES)]
    return {" ".join([verb, *telling])}


def _recast(phrases: list[NounPhrase], roles: dict[str, str]) -> list[NounPhrase]:
    return [NounPhrase(roles.get(phrase.role, phrase.role), phrase.words) for phrase in phrases]
