"""A robot file in the making, as YAML with a comment on each guess."""

from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.representer import RoundTripRepresenter, SafeRepresenter


class ExplicitNulls(RoundTripRepresenter):
    """Writes None as `null`, and not as a key without a value."""


ExplicitNulls.add_representer(type(None), SafeRepresenter.represent_none)


@dataclass
class RobotDraft:
    """A robot file's content, with what its reader should check."""

    content: CommentedMap = field(default_factory=CommentedMap)
    guesses: dict[str, str] = field(default_factory=dict)  # what, and on which grounds
    warnings: list[str] = field(default_factory=list)

    def guess(self, key: str, value: object, reason: str, within: Any = None) -> None:
        """Set a key, at the top or `within` a map, and mark its line."""
        parent = self.content if within is None else within
        parent[key] = value
        parent.yaml_add_eol_comment(f"GUESS: {reason}", key, column=0)
        self.guesses[key] = reason


def inline(value: dict[str, Any] | list[Any]) -> CommentedMap | CommentedSeq:
    """A map or list that is written on one line."""
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node
