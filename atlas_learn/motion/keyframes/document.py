"""Editing the figures in an animation's file, and nothing else in it."""

from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from atlas_core.files import replacing, text_encoding


class AnimationDocument:
    """An animation's file with its comments, in which each key's `joints` are its own."""

    def __init__(self, path: Path) -> None:
        self._yaml = yaml = YAML()
        yaml.preserve_quotes, yaml.width = True, 200
        yaml.indent(sequence=4, offset=2)
        self._content = yaml.load(path.read_text(text_encoding(path.read_bytes())))
        keys = self._content["keys"]
        tables = [key.get("joints", CommentedMap()) for key in keys]
        for key, table in zip(keys, tables, strict=True):
            if table.anchor.value or sum(other is table for other in tables) > 1:
                key["joints"] = CommentedMap(table.items())
        self.joints = [key.get("joints") for key in keys]

    def write(self, path: Path) -> None:
        with replacing(path) as scratch:
            self._yaml.dump(self._content, scratch)
