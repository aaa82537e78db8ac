"""Which trained prompt a wording means, for a model that is not the shipped one."""

import socket
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from atlas_core.errors import AtlasError
from atlas_policy.lbm.grammar import FUNCTION_WORDS
from atlas_policy.lbm.prompts import PromptMatcher, asks_to_stop

TRAINED = {
    "put the red mug on the tray": ["Set the red cup onto the tray, please.", "red mug to tray"],
    "put the key in slot 1": ["“place the key in slot 1…”"],
    "put the blue mug on the tray": ["the blue mug belongs on the tray"],
    "take the bowl off the stove and put it in the sink": [
        "could you move the bowl to the sink?",
        "grab the small bowl on the stove, then drop it into the sink",
    ],
    "put the milk bottle in the basket": ["I want the milk bottle in the basket"],
    "put the oil bottle in the basket": [],
    "open the top drawer": ["pull out the upper drawer"],
    "close the top drawer": ["push the drawer shut"],
    "turn on the stove": ["switch the stove on"],
    "pour the water into the glass": ["pour water in the glass"],
    "turn the box over": ["I would like the box upside down", "get that box flipped"],
    "pick_cube": ["grab the cube"],
    "stop the conveyor": ["please stop the conveyor"],
    "räum den tisch ab": ["Räum den Tisch ab!"],
}
WORDS = [*sorted(FUNCTION_WORDS), "left", "and", ",", "empty", "load", "mug", "s", "please"]
REFUSED = {
    "says what not to do": [
        "Do NOT put the red mug on the tray",
        "don\u2019t open the drawer",
        "stop pouring the water",
        "put the red mug anywhere but on the tray",
    ],
    "is a question": ["is the bowl in the sink", "the red mug is on the tray?"],
    "could mean several tasks": ["put the mug on the tray", "put the bottle in the basket"],
    "is none of the trained tasks": [
        "put the fork on the tray",
        "put the green mug on the tray",
        "put the wine bottle in the basket",
        "put the red mug in the sink",
        "put the red mug under the tray",
        "move the bowl from the sink to the stove",
        "take the bowl in the sink",
        "pick up the bowl",
        "wash the bowl in the sink",
        "put the water in the glass",
        "open the bottom drawer",
        "turn off the stove",
        "turn the box",
        "put the red mug and the bowl on the tray",
        "put the bowl in the sink and dance",
        "put the bowl in the sink tomorrow",
        "I put the bowl in the sink",
        "the bowl is in the sink",
        "hello",
        "🙂",
    ],
}


@pytest.fixture
def matcher(monkeypatch):
    def embed(text):
        return np.eye(400)[sum(text.replace("cup", "mug").encode()) % 400]

    monkeypatch.setattr("atlas_policy.lbm.prompts.TextEncoder", lambda *_, **__: embed)
    return PromptMatcher(TRAINED)


@pytest.mark.parametrize("trained", TRAINED)
def test_a_rewording_means_its_trained_prompt(matcher, trained):
    assert {matcher.match(text) for text in [trained, *TRAINED[trained]]} == {trained}
    assert not asks_to_stop(trained)


@pytest.mark.parametrize(("reason", "prompt"), [(r, p) for r in REFUSED for p in REFUSED[r]])
def test_anything_else_is_refused_with_the_tasks(matcher, reason, prompt):
    with pytest.raises(AtlasError) as refusal:
        matcher.match(prompt)
    assert str(refusal.value) == f"it {reason}. The LBM can: {'; '.join(sorted(TRAINED))}"


def test_a_task_is_listed_once():
    wordings = "put the cup in the sink", "take the cup and drop it into the sink", "stow the cup"
    assert PromptMatcher([*wordings, "wash the cup"]).tasks == [wordings[0], "wash the cup"]
    wordings = "turn the stool over", "put the stool on its seat", "lay the stool on its side"
    assert PromptMatcher(wordings).tasks == [wordings[2], wordings[0]]


@pytest.mark.parametrize(
    "prompt", ["put 3 cubes in slot 2", "put 4 cubes in slot 1", "put two cubes in slot 1"]
)
def test_another_number_is_no_synonym_however_alike_the_encoder_finds_it(monkeypatch, prompt):
    monkeypatch.setattr(
        "atlas_policy.lbm.prompts.TextEncoder", lambda *_, **__: lambda _: np.ones(1)
    )
    matcher = PromptMatcher(["put 3 cubes in slot 1"])
    assert matcher.match("place 3 dice in slot 1") == "put 3 cubes in slot 1"
    with pytest.raises(AtlasError, match="none of"):
        matcher.match(prompt)


@pytest.mark.parametrize(
    "prompt", ["STOP!", "hold on", "cancel that, please", "don't move", "“stop…”"]
)
def test_stop_and_its_like(prompt):
    assert asks_to_stop(prompt)


def test_a_model_whose_prompts_are_unknown_gets_all_but_negations():
    assert PromptMatcher().match("Fold the towel") == "Fold the towel"
    with pytest.raises(AtlasError, match="what not to do"):
        PromptMatcher().match("never fold the towel")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(strategies.lists(strategies.sampled_from(WORDS), max_size=7).map(" ".join))
def test_any_words_can_be_trained_and_asked(text):
    matcher = PromptMatcher([text, "put the mug on the tray"], encoder=str(Path(__file__).parent))
    for prompt in (text, f"empty {text}", f"{text} the mug"):
        try:
            matcher.match(prompt)
        except AtlasError as error:
            assert "The LBM can:" in str(error)  # noqa: PT017


def test_without_a_network_it_says_so_once_and_goes_by_the_trained_nouns(monkeypatch, caplog):
    hub = pytest.importorskip("huggingface_hub")
    pytest.importorskip("tokenizers")
    with socket.socket() as ours:  # bound, so that it is nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        monkeypatch.setattr(hub, "hf_hub_url", lambda *_: url)
        matcher = PromptMatcher(TRAINED, "nobody/nothing")
        assert matcher.match("place the red mug on the tray") == "put the red mug on the tray"
        for _ in range(2):
            with pytest.raises(AtlasError, match="none of"):
                matcher.match("put the red cup on the tray")
    assert caplog.text.count("hf download nobody/nothing") == 1
