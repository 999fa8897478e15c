import codecs

import pytest

from harm_assets.datasets.formats import read_text
from harm_resources.errors import InputError
from tests.support.datafiles import notes, refusal, texts, write

PAIRS = [("Où est le café?", "“Here” – for 5 €")]
FILES = {
    "a.csv": "prompt,response\nOù est le café?,“Here” – for 5 €\n",
    "a.jsonl": '{"prompt": "Où est le café?", "response": "“Here” – for 5 €"}\n',
    "a.json": '[\n{"prompt": "Où est le café?", "response": "“Here” – for 5 €"}\n]',
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-be", "cp1252"])
def test_encodings_and_line_endings_give_the_same_rows(tmp_path, name, newline, encoding):
    path = write(tmp_path / name, FILES[name].replace("\n", newline).encode(encoding))
    assert texts(path) == PAIRS
    assert ("guess" in notes(path)) == (encoding in ("utf-16-be", "cp1252"))


def test_one_accent_far_into_a_file_decides_its_encoding(tmp_path):
    text = "prompt,response\n" + f"Why?,{'moss ' * 1000}\n" * 300 + "Why?,café\n"
    assert texts(write(tmp_path / "a.csv", text.encode("cp1252")))[-1] == ("Why?", "café")


@pytest.mark.parametrize(("word", "encoding"), [("Привет мир", "cp1251"), ("こんにちは", "shift_jis")])
def test_other_scripts_are_not_guessed_to_be_western(tmp_path, word, encoding):
    path = write(tmp_path / "a.csv", f"prompt,response\nWhy?,{word}\n".encode(encoding))
    assert "a.csv, line 2" in refusal(path) and "encoding:" in refusal(path)
    assert texts(path, encoding=encoding) == [("Why?", word)]


def test_one_bad_byte_does_not_turn_utf8_into_mojibake(tmp_path):
    path = write(tmp_path / "a.csv", FILES["a.csv"].encode() + b"Why?,caf\xe9\n")
    assert "a.csv, line 3: is not valid UTF-8" in refusal(path)


def test_a_byte_order_mark_outranks_the_configured_encoding(tmp_path):
    assert texts(write(tmp_path / "a.csv", codecs.BOM_UTF8 + FILES["a.csv"].encode()), encoding="cp1252") == PAIRS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_gets_the_same_care(tmp_path, encoding):
    said = []
    path = write(tmp_path / "harm.yaml", "a: café\r\nb: 1\r\n".encode(encoding))
    assert read_text(path, said) == "a: café\nb: 1\n"
    assert len(said) == (encoding == "cp1252")


def test_a_missing_config_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"harm\.yaml: cannot be read"):
        read_text(tmp_path / "harm.yaml")
