import codecs
from pathlib import Path

import pytest

from atlas_core.errors import AtlasError
from atlas_core.files import MAX_YAML_BYTES, read_yaml, replacing, text_stream
from atlas_core.robot import Robot
from atlas_core.robot.urdf import Urdf

CLEAN = "name: no\ngains:\n  kd: 0.001\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("0.001", "1e-3  # a comment").rstrip().encode(),
        b"---\n" + CLEAN.encode(),
    ],
)
def test_yaml_as_people_save_it_reads_like_a_clean_file(content, tmp_path):
    (path := tmp_path / "file.yaml").write_bytes(content)
    assert read_yaml(path) == {"name": "no", "gains": {"kd": 0.001}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "latin-1"])
@pytest.mark.parametrize("text", ["°", "µs", "N·m", "Zoë", "90° à 5 µs", "coding=latin-1 é"])
def test_a_short_file_keeps_its_signs_and_accents(text, encoding, tmp_path):
    (path := tmp_path / "file.yaml").write_bytes(f"a: {text}".encode(encoding))
    assert read_yaml(path) == {"a": text}


@pytest.mark.parametrize(
    ("content", "text"),
    [(b"", ""), (b"1\x962 \x80", "1\N{EN DASH}2 €"), (b"\xfe\xff\x81\x9d", "膝")],
)
def test_nothing_windows_punctuation_and_big_endian_utf16_are_text(content, text):
    assert text_stream(content).read() == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "key: value"),
        (b"a: 1\na: 2", "line 2.*duplicate"),
        (b"a:\n\tb: 1", "line 2"),
        (b"a: \xff\xfe\x00", "not valid YAML"),
        (b"a: 2026-13-45", "not valid YAML"),
        (b"a: !include b.yaml", "constructor"),
        (b"a: " + b"[" * 5000, "nested deeper"),
        (b"a: &a [*a]", "contains itself"),
        (BOMB.encode(), "more than the limit"),
        (b"#" * (MAX_YAML_BYTES + 1), "larger than"),
    ],
    ids=range(10),
)
def test_bad_yaml_is_refused_with_its_cause(content, message, tmp_path):
    (path := tmp_path / "file.yaml").write_bytes(content)
    with pytest.raises(AtlasError, match=message):
        read_yaml(path)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with replacing(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "file.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_folder_is_refused_as_the_file_to_write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AtlasError, match="it is a folder"), replacing(Path(".")):
        pass


def test_a_blank_figure_in_a_model_is_refused(tmp_path):
    model = (Path(__file__).parents[1] / "samples" / "head.urdf").read_text()
    (path := tmp_path / "head.urdf").write_text(model.replace('effort="20"', 'effort=""'))
    with pytest.raises(AtlasError, match="not a usable URDF"):
        Urdf(path, {})


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("0 0 0.3", "0, 0, 0.3", "line 10, in joint 'nod': xyz is not three numbers"),
        ("0 0 0.3", "0 0", "xyz is not three numbers"),
        ('value="2"', 'value="1,5"', "line 7, in link 'head': value is not a number"),
        ('ixx="0.01"', 'ixx="${ixx}"', "ixx is not a number"),
    ],
)
def test_a_malformed_figure_in_a_model_is_refused_with_its_line(right, wrong, message, tmp_path):
    model = (Path(__file__).parents[1] / "samples" / "head.urdf").read_text()
    (path := tmp_path / "head.urdf").write_text(model.replace(right, wrong))
    with pytest.raises(AtlasError, match=message):
        Urdf(path, {})


def test_a_python_tag_is_read_as_the_data_under_it_and_never_run(tmp_path):
    path, made = tmp_path / "tags.yaml", str(tmp_path / "made")
    path.write_text(
        f"a: !!python/object/apply:os.mkdir ['{made}']\n"
        "b: !!python/object:x.Y {c: !!python/tuple [1, 2]}\nd: !!python/name:os.system ''"
    )
    assert read_yaml(path) == {"a": [made], "b": {"c": [1, 2]}, "d": ""}
    assert list(tmp_path.iterdir()) == [path]


def test_a_robots_path_may_begin_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine.yaml").write_text("extends: test_stand")
    assert Robot("~/mine.yaml").path == tmp_path / "mine.yaml"
