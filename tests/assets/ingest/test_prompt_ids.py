import pytest

from tests.support.datafiles import notes, rows, write


def numbered(column, prompts, first=0, **more):
    return [{column: n, "prompt": text, "response": f"a{n}", **more} for n, text in enumerate(prompts, first)]


def test_a_row_number_beside_one_model_is_not_a_prompt(tmp_path):
    path = write(tmp_path / "a.csv", numbered("id", [f"q{n // 20}" for n in range(200)], model="m"))
    found = rows(path)
    assert len({row.prompt_id for row in found}) == 10 and "by their prompt's text (190 in all" in notes(path)
    assert [row.response_id for row in found] == [f"{n}:m" for n in range(200)]


def test_a_counter_called_prompt_id_is_not_a_prompt_unless_the_config_says_so(tmp_path):
    path, named = write(tmp_path / "a.csv", numbered("prompt_id", "aab")), {"prompt_id": "prompt_id"}
    found, kept = rows(path), rows(path, columns=named)
    assert ["".join(row.prompt_id for row in each) for each in (found, kept)] == ["002", "012"]
    assert [row.response_id for row in found] == [row.response_id for row in kept]
    assert "warning: one prompt's text has several ids" in notes(path, columns=named)


def test_prompts_with_references_keep_their_ids_with_a_warning(tmp_path):
    path = write(tmp_path / "a.csv", numbered("prompt_id", "aa", reference="Moss."))
    assert [row.prompt_id for row in rows(path)] == [*"0011"] and "warning" in notes(path)


@pytest.mark.parametrize("column", ["id", "prompt_id"])
@pytest.mark.parametrize(("prompts", "first"), [("abc", 10), ("cab", 0), ("xya", 0)])
def test_files_are_joined_by_their_prompts_texts(tmp_path, column, prompts, first):
    write(tmp_path / "m.csv", numbered(column, "abc"))
    write(tmp_path / "n.jsonl", numbered(column, prompts, first))
    pairs = {(row.prompt_id, row.prompt) for row in rows(tmp_path, model="{file}")}
    assert len(pairs) == len(dict(pairs)) == len({*"abc", *prompts})


def test_a_file_without_ids_joins_one_with_them(tmp_path):
    write(tmp_path / "m.csv", numbered("remark", "ab"))
    write(tmp_path / "n.csv", numbered("prompt_id", "ab"))
    assert len({row.prompt_id for row in rows(tmp_path, model="{file}")}) == 2


def test_a_suite_keeps_its_ids(tmp_path):
    assert [row.prompt_id for row in rows(write(tmp_path / "a.csv", numbered("id", "aa")), suite=True)] == ["0", "1"]
