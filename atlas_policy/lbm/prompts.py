"""Decides which trained prompt a user's prompt means, if any.

Sentence embeddings cannot decide that: a negation or a wrong place hardly moves them. So both are
parsed, and every word of the user's must be borne out by the trained prompts about the same thing.
The text encoder only finds synonyms of nouns.
"""

import logging
from collections.abc import Callable, Iterable
from functools import lru_cache

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_policy.lbm import lexicon
from atlas_policy.lbm.grammar import (
    OTHER,
    POSTURE,
    SOURCE,
    THING,
    Imperative,
    NounPhrase,
    parse_command,
    tokens,
)
from atlas_policy.lbm.lexicon import ATTRIBUTES, HANDLING, PLACING, PUTTING_AWAY
from atlas_policy.lbm.text import DEFAULT_ENCODER, TextEncoder, normalise_prompt

SYNONYM = 0.7  # the cosine of two nouns: "mug" and "cup" reach it, "pen" and "pencil" not
SAME_KIND = 0.84  # that of a compound and its noun: "coffee mug" reaches it, "chair leg" not
MAX_LISTED = 20  # tasks

logger = logging.getLogger(__name__)


def asks_to_stop(prompt: str) -> bool:
    """Whether a prompt says only to stop, as "stop", "hold on" and "cancel that, please" do."""
    rest, found = lexicon.HALT.subn("", " ".join(tokens(prompt)))
    return bool(found) and set(rest.split()) <= lexicon.AROUND_HALT


class PromptMatcher:
    """Maps wordings to a model's trained prompts. With none known, it refuses only negations."""

    def __init__(self, trained: Iterable[str] = (), encoder: str = DEFAULT_ENCODER) -> None:
        """The text encoder is loaded for the first noun that needs it, or by `load_encoder`."""
        self._commands = {prompt: parse_command(tokens(prompt)) for prompt in trained}
        self._trained = {_wording(prompt): prompt for prompt in self._commands}
        phrases = [phrase for command in self._commands.values() for phrase in command.phrases]
        self._nouns = {phrase.noun for phrase in phrases}
        self._modified = {(word, phrase.noun) for phrase in phrases for word in phrase.words[:-1]}
        self._things = {phrase.noun for phrase in phrases if phrase.role == THING}
        self._words = {word for phrase in phrases for word in phrase.words}
        self._encoder, self._has_tried_encoder = encoder, not self._commands
        self._embed: Callable[[str], Floats] | None = None
        self.tasks = self._one_prompt_a_task()

    def load_encoder(self, *, download: bool) -> None:
        """Try once to load the text encoder. Without it, fewer synonyms are understood."""
        if self._has_tried_encoder:
            return
        self._has_tried_encoder = True
        try:
            self._embed = lru_cache(4096)(TextEncoder(self._encoder, download=download))
        except AtlasError as error:
            logger.warning("%s. Until then, keep to the nouns of the LBM's trained prompts", error)

    def match(self, prompt: str) -> str:
        """Return the trained prompt that `prompt` means, or raise an error that lists the tasks."""
        if (text := normalise_prompt(prompt)) in self._commands:
            return text
        if same := self._trained.get(_wording(prompt)):
            return same
        words = tokens(prompt)
        if lexicon.NEGATION.intersection(words):
            raise self._refusal("it says what not to do")
        if not self._trained:
            return prompt
        if "?" in words or lexicon.QUESTION.intersection(words[:1]):
            raise self._refusal("it is a question")
        asked = parse_command(words, self._words, self._things)
        fitting = [text for text, known in self._commands.items() if self._means(asked, known)]
        if not fitting:
            raise self._refusal("it is none of the trained tasks")
        shared = {text: _shared_words(asked, self._commands[text]) for text in fitting}
        fitting = [text for text in fitting if shared[text] == max(shared.values())]
        best = max(fitting, key=lambda text: _overlap(words, tokens(text)))
        if any(_differ(self._commands[best], self._commands[text]) for text in fitting):
            raise self._refusal("it could mean several tasks")
        return best

    def _one_prompt_a_task(self) -> list[str]:
        """A trained prompt for each task, as far as their words tell which are the same."""
        listed = list[str]()
        for prompt in sorted(self._commands, key=self._listing_order):
            if len(listed) < MAX_LISTED and not any(self._repeats(prompt, each) for each in listed):
                listed.append(prompt)
        return sorted(listed)

    def _refusal(self, reason: str) -> AtlasError:
        return AtlasError(
            f"{reason}. The LBM can: {'; '.join(self.tasks)}" if self._trained else reason
        )

    def _means(self, asked: Imperative, known: Imperative) -> bool:
        """Whether `asked` has the thing and the outcome of `known`, and adds nothing untrained."""
        role = THING if known.thing or asked.thing else SOURCE
        if not self._both(asked.first(role), known.first(role)):
            return False
        if not self._has_outcome(asked, known):
            return False
        same_thing = [each for each in self._commands.values() if self._share_thing(each, known)]
        same_task = [each for each in same_thing if self._share_goal(each, known)]
        extra = asked.actions - known.actions - (PLACING if _place(asked) else HANDLING)
        extra -= {"seek"} - asked.last_actions
        if extra and not any(
            extra <= each.actions and (known.goal or known.last_actions <= each.actions)
            for each in same_task
        ):
            return False
        if not _place(known):
            same_task = [each for each in same_task if each.last_actions == known.last_actions]
        return all(
            self._is_borne_out(phrase, same_thing if phrase.role == SOURCE else same_task)
            for phrase in asked.phrases
        )

    def _has_outcome(self, asked: Imperative, known: Imperative) -> bool:
        if asked.goal:
            same = self._both(asked.goal, known.goal) and _same_role(asked.goal, known.goal)
            return same and known.last_actions - PLACING <= asked.actions
        if not known.goal and (asked.last_actions, known.last_actions) == ({"pick"}, {"empty"}):
            # "take it off the bench", for "clear it off the bench"
            return self._both(asked.first(SOURCE), known.first(SOURCE), loosely=True)
        # Without the place, only a telling verb will do: "stow the plate", but not "move it".
        telling = known.last_actions - HANDLING if known.goal else known.last_actions
        return bool(telling) and telling <= asked.last_actions

    def _is_borne_out(self, phrase: NounPhrase, commands: list[Imperative]) -> bool:
        """Whether the commands have this noun in this role, and allow all of its modifiers."""
        known = [
            each
            for command in commands
            for each in command.phrases
            if _same_role(phrase, each) and self._same_noun(phrase, each, loosely=True)
        ]
        trained = {word for each in known for word in each.words}
        values = _attributes(trained)
        if not known or _conflict(_attributes(phrase.words), values):
            return False
        plain = {*trained, *lexicon.DESCRIPTIVE, *(w for each in ATTRIBUTES.values() for w in each)}
        plain = plain.union(*(each for each in lexicon.SYNONYMS if phrase.noun in each))
        new = [word for word in phrase.words[:-1] if word not in plain]
        untrained = {(word, phrase.noun) for word in phrase.words[:-1] if word not in trained}
        if self._words.intersection(new) or untrained & self._modified or {"my", "your"} & {*new}:
            return False  # they tell another thing apart
        return not new or self._cosine(" ".join([*new, phrase.noun]), phrase.noun) >= SAME_KIND

    def _both(
        self, ours: NounPhrase | None, theirs: NounPhrase | None, *, loosely: bool = False
    ) -> bool:
        """Whether two phrases can name one thing. Two trained nouns can do so only `loosely`."""
        if ours is None or theirs is None:
            return ours is theirs
        clash = _conflict(_attributes(ours.words), _attributes(theirs.words))
        return not clash and self._same_noun(ours, theirs, loosely=loosely)

    def _same_noun(self, ours: NounPhrase, theirs: NounPhrase, *, loosely: bool) -> bool:
        if ours.noun in lexicon.ANY_THING and set(ours.words) & set(theirs.words[:-1]):
            return True  # "the orange thing"
        if ours.noun in (theirs.noun, "".join(theirs.words[-2:])):
            return True
        is_trained = ours.noun in self._nouns
        if any({ours.noun, theirs.noun} <= synonyms for synonyms in lexicon.SYNONYMS):
            return loosely or not is_trained
        return not is_trained and self._cosine(ours.noun, theirs.noun) >= SYNONYM

    def _share_thing(self, one: Imperative, other: Imperative) -> bool:
        if one.thing and other.thing:
            same = self._both(one.thing, other.thing, loosely=True)
            return same and not _told_apart(one.thing, other.thing)
        return self._both(one.first(SOURCE), other.first(SOURCE)) and self._share_goal(one, other)

    def _share_goal(self, one: Imperative, other: Imperative) -> bool:
        ours, theirs = (_place(each) for each in (one, other))
        return self._both(ours, theirs, loosely=True) and _same_role(ours, theirs)

    def _cosine(self, first: str, second: str) -> float:
        if any(map(_is_label, set(first.split()) ^ set(second.split()))):
            return 0.0
        self.load_encoder(download=True)
        return float(self._embed(first) @ self._embed(second)) if self._embed else 0.0

    def _listing_order(self, prompt: str) -> tuple[bool, bool, int]:
        command = self._commands[prompt]
        return not command.thing, not _place(command), len(prompt)

    def _repeats(self, prompt: str, earlier: str) -> bool:
        ours, theirs = self._commands[prompt], self._commands[earlier]
        if _place(ours):
            same_thing = not ours.thing or self._share_thing(ours, theirs)
            return same_thing and self._share_goal(ours, theirs)
        is_vague = ours.last_actions <= PUTTING_AWAY or ours.last_actions == theirs.last_actions
        return is_vague and self._share_thing(ours, theirs)


def _is_label(word: str) -> bool:
    """Whether a word counts or numbers things, as in "slot 3" and "bin B". It has no synonym."""
    return len(word) == 1 or word in lexicon.NUMERALS or any(map(str.isdigit, word))


def _place(command: Imperative) -> NounPhrase | None:
    return command.goal if command.goal and command.goal.role != POSTURE else None


def _same_role(ours: NounPhrase | None, theirs: NounPhrase | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    roles = {ours.role, theirs.role}
    if len(roles) == 1 or (ours.role == OTHER and theirs.role != THING):
        return True
    return roles <= {"to", "inside", "on"} and ("to" in roles or theirs.noun in lexicon.IN_OR_ON)


def _attributes(words: Iterable[str]) -> dict[str, set[str]]:
    found = {name: {values[w] for w in words if w in values} for name, values in ATTRIBUTES.items()}
    return {name: values for name, values in found.items() if values}


def _conflict(ours: dict[str, set[str]], theirs: dict[str, set[str]]) -> bool:
    return any(not ours[name] <= theirs[name] for name in ours.keys() & theirs.keys())


def _told_apart(ours: NounPhrase, theirs: NounPhrase) -> bool:
    """Whether modifiers make two things of one noun, as in "milk bottle" and "oil bottle"."""
    one, other = set(ours.words[:-1]), set(theirs.words[:-1])
    own = one - other - lexicon.DESCRIPTIVE, other - one - lexicon.DESCRIPTIVE
    are_kinds = all(words and not _attributes(words) for words in own)
    return are_kinds or _conflict(_attributes(one), _attributes(other))


def _differ(one: Imperative, other: Imperative) -> bool:
    pairs = (one.thing, other.thing), (one.goal, other.goal)
    return any(ours and theirs and _told_apart(ours, theirs) for ours, theirs in pairs)


def _shared_words(one: Imperative, other: Imperative) -> int:
    ours, theirs = (
        {(phrase.role == THING, word) for phrase in each.phrases for word in phrase.words}
        for each in (one, other)
    )
    return len(ours & theirs)


def _overlap(ours: list[str], theirs: list[str]) -> float:
    return len({*ours} & {*theirs}) / len({*ours, *theirs})


def _wording(prompt: str) -> str:
    return " ".join(word for word in tokens(prompt) if word != ",") or prompt
