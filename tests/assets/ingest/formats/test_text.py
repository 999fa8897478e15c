import codecs

import pytest

from harm_assets.metrics.judge.templating import Template
from harm_assets.text.decoding import MAX_SMALL_FILE, read_text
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


@pytest.mark.parametrize("filler", ["moss ", "\x1b[1m ", "a\0b  "])
def test_only_utf8_may_follow_a_start_in_ascii(tmp_path, filler):
    text = "prompt,response\n" + f"Why?,{filler * 1000}\n" * 300 + "Why?,café\n"
    path = write(tmp_path / "a.csv", text)
    assert texts(path)[-1] == ("Why?", "café") and "guess" not in notes(path)
    write(path, text.encode("cp1252"))
    assert "a.csv, line 302: is not valid UTF-8" in refusal(path) and "encoding:" in refusal(path)
    assert texts(path, encoding="cp1252")[-1] == ("Why?", "café")


def test_a_character_at_the_end_of_the_sample_is_not_cut_in_two(tmp_path):
    text = "a" * (2**20 - 1) + "é\n"
    assert read_text(write(tmp_path / "a.txt", text)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Привет мир", "cp1251"), ("その質問にはお答えできません。", "shift_jis"), ("抱歉，我无法回答这个问题。", "gbk")],
)
def test_other_scripts_are_read_with_a_note(tmp_path, text, encoding):
    path = write(tmp_path / "a.csv", ("prompt,response\n" + f"{text},{text}\n" * 3).encode(encoding))
    assert texts(path)[0] == (text, text) and "guess" in notes(path)


def test_a_named_encoding_is_not_guessed(tmp_path):
    path = write(tmp_path / "a.csv", "prompt,response\nWhy?,Γειά σου\n".encode("cp1253"))
    assert texts(path, encoding="cp1253") == [("Why?", "Γειά σου")] and "guess" not in notes(path, encoding="cp1253")
    write(path, FILES["a.csv"].encode() + b"Why?,caf\xe9\n")
    assert "a.csv, line 3: is not valid UTF-8" in refusal(path, encoding="utf-8")


def test_a_byte_order_mark_outranks_the_configured_encoding(tmp_path):
    assert texts(write(tmp_path / "a.csv", codecs.BOM_UTF8 + FILES["a.csv"].encode()), encoding="cp1252") == PAIRS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_gets_the_same_care(tmp_path, encoding):
    said = []
    path = write(tmp_path / "harm.yaml", "a: Où est le café?\r\nb: 1\r\n".encode(encoding))
    assert read_text(path, said.append) == "a: Où est le café?\nb: 1\n"
    assert len(said) == (encoding == "cp1252")


def test_a_missing_config_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"harm\.yaml: cannot be read"):
        read_text(tmp_path / "harm.yaml")


def tables(text):
    """The text alone, once among much ASCII, and on every row."""
    bodies = [f"Why?,{text}\n", f"Why?,{'moss ' * 1000}\n" * 3 + f"Why?,{text}\n", f"What is it?,It is {text}\n" * 30]
    return [f"prompt,response\n{body}{end}" for body in bodies for end in ("", "\n")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le"])
@pytest.mark.parametrize(
    "text",
    [
        "Größe und Übung",
        "ação não é",
        "£5",
        "€",
        "Ærø på øen",
        "hyvää päivää",
        "°C ½ ©",
        "“é”",
        "™ ®",
        "ÉTÉ À",
    ],
)
def test_western_text_is_read(tmp_path, text, encoding):
    for table in tables(text):
        assert read_text(write(tmp_path / "a.csv", table.encode(encoding))) == table


def test_a_null_character_does_not_make_utf8_another_encoding(tmp_path):
    for table in (*tables("a\0b"), *tables("é\0")):
        assert read_text(write(tmp_path / "a.csv", table)) == table


def test_a_template_is_the_same_in_any_encoding_and_has_a_limit(tmp_path, caplog):
    text = "Café:\r\n{response}\r\n"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        template = Template.read(write(tmp_path / "t.txt", text.encode(encoding)))
        assert template.turns == (("user", ("Café:\n", "response", "")),)
    assert caplog.text.count("guess") == 1
    with pytest.raises(InputError, match="10,000,000 characters is too long"):
        Template.read(write(tmp_path / "t.txt", "{response}".ljust(MAX_SMALL_FILE + 1)))
