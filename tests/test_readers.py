"""Workbooks and text files that are easy to misread, and random input to every parser."""

import contextlib
import datetime
import io
import shutil
import warnings
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wuglab
from wuglab import WuglabError
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.formula import parse
from wuglab.study.files import load_study, parse_settings


def workbook(path, rows, *changes):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for change in changes:
        change(book.active)
    book.save(path)
    return path


def with_xml(path, old, new):
    """The workbook with some of its sheet's XML replaced, as another program would have written it."""
    given = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    assert old in given.read("xl/worksheets/sheet1.xml")
    with zipfile.ZipFile(path, "w") as changed:
        for name in given.namelist():
            changed.writestr(name, given.read(name).replace(old, new))
    return path


def read(tmp_path, name, content):
    (tmp_path / name).write_text(content, "utf-8")
    return wuglab.read_table(tmp_path / name)


def test_a_merged_cell_stands_in_each_of_its_rows(distilgpt2, samples):
    found = wuglab.score(distilgpt2, wuglab.read_table(samples / "merged-cells.xlsx"))
    assert found["item"].tolist() == [1, 1]
    assert found["logprob"].iloc[1] == pytest.approx(-4.03, abs=6e-3)


def test_a_merged_title_is_no_matter_but_a_stimulus_across_columns_is_refused(tmp_path):
    rows = [["Pilot"], ["prefix", "continuation"], ["Owls", "hunt"], ["The goat is"]]
    title, across = (lambda sheet, cells=cells: sheet.merge_cells(cells) for cells in ("A1:B1", "A4:B4"))
    assert len(wuglab.read_table(workbook(tmp_path / "a.xlsx", rows, title))) == 2
    with pytest.raises(WuglabError, match="A4:B4 are merged across"):
        wuglab.read_table(workbook(tmp_path / "a.xlsx", rows, title, across))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("uncached-formula.xlsx", "B2 holds a formula with no stored result"),
        ("number-formats.xlsx", "B2 holds 0.5 in the format '0%'"),
        ("errors-and-zero.xlsx", "A2 holds the error #NAME"),
        ("stray-comma.csv", "row 2: more cells"),
    ],
)
def test_what_would_be_misread_is_refused_by_its_place(samples, name, message):
    with pytest.raises(WuglabError, match=message):
        wuglab.read_table(samples / name)


@pytest.mark.parametrize(
    ("value", "style"),
    [
        (3.5, '"$"0.00'),
        (7, "000"),
        (1000, "#,##0"),
        (2.6, "0"),
        (1 / 3, "General"),
        (datetime.time(10, 30), "h:mm"),
    ],
)
def test_a_formatted_value_is_refused_as_a_stimulus_and_kept_in_another_column(tmp_path, value, style):
    def styled(sheet):
        sheet["A2"].number_format = style

    with pytest.raises(WuglabError, match="A2 holds"):
        wuglab.read_table(workbook(tmp_path / "a.xlsx", [["sentence"], [value]], styled))
    table = wuglab.read_table(workbook(tmp_path / "a.xlsx", [["rating", "sentence"], [value, "a"]], styled))
    assert table["rating"].tolist() == [value]


def test_a_workbooks_zeros_truth_values_and_line_ends_are_what_it_shows(tmp_path):
    file = workbook(tmp_path / "a.xlsx", [["sentence"], [0], [False], [3], ["a_x000D_\nb"]])
    assert Columns(wuglab.read_table(file)).texts("sentence") == ["0", "FALSE", "3", "a\r\nb"]


@pytest.mark.parametrize("result", ["The keys", ""])
def test_a_formula_with_a_stored_result_is_read(tmp_path, result):
    file = workbook(tmp_path / "a.xlsx", [["prefix", "continuation"], ["=C2", "are"]])
    xml = zipfile.ZipFile(file).read("xl/worksheets/sheet1.xml")
    cell = xml[xml.index(b'<c r="A2"') : xml.index(b'<c r="B2"')]
    with_xml(file, cell, f'<c r="A2" t="str"><f>C2</f><v>{result}</v></c>'.encode())
    assert Columns(wuglab.read_table(file)).texts("prefix", may_be_empty=True) == [result]
    with pytest.raises(WuglabError, match="A2 holds a formula with no stored result"):
        wuglab.read_table(with_xml(file, f"<v>{result}</v>".encode(), b""))


def test_text_that_looks_otherwise_than_it_is_stored_is_named(tmp_path):
    def strike(sheet):
        sheet["A2"].font = openpyxl.styles.Font(strike=True)

    def stop(sheet):
        sheet["A2"].number_format = '@"."'

    with pytest.warns(UserWarning, match="struck through"):
        wuglab.read_table(workbook(tmp_path / "a.xlsx", [["sentence"], ["a"]], strike))
    with pytest.raises(WuglabError, match="A2 holds a in the format"):
        wuglab.read_table(workbook(tmp_path / "a.xlsx", [["sentence"], ["a"]], stop))


def test_hidden_rows_are_announced(tmp_path):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = True

    with pytest.warns(UserWarning, match="1 hidden rows are read too, from row 3"):
        wuglab.read_table(workbook(tmp_path / "a.xlsx", [["sentence"], ["a"], ["b"]], hide))


def test_four_lines_are_four_rows(samples):
    assert wuglab.read_table(samples / "dialogue.tsv")["sentence"].tolist() == [
        '"I am tired.',
        "The day was long.",
        'Let us go home."',
        "The dog barked.",
    ]
    file = samples / "lines.txt"
    assert wuglab.read_table(file)["sentence"].tolist() == file.read_text().splitlines()


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", 'sentence\n"I am tired.\nLet us go."\n', ['"I am tired.', 'Let us go."']),
        (
            "a.txt",
            "Verdict, sentence, appeal.\nOne, two, three.\n",
            ["Verdict, sentence, appeal.", "One, two, three."],
        ),
        ("a.txt", 'item,sentence\n1,"Well, yes."\n', ["Well, yes."]),
        ("a.tsv", 'item\tsentence\n1\t"It rained.\nWe left."\n', ["It rained.\nWe left."]),
        ("a.tsv", 'sentence\titem\n"It rained.\nWe left."\t1\n', ["It rained.\nWe left."]),
        ("a.csv", 'item,sentence\n1,"It rained.\nWell, we left."\n', ["It rained.\nWell, we left."]),
        ("a.csv", "item,sentence\n1,Owls hunt.,\n2,Goats eat.,\n", ["Owls hunt.", "Goats eat."]),
        ("a.csv", 'sentence,notes\n"Well, yes", a note\nNo,\n', ["Well, yes", "No"]),
        ("a.csv", "prefix,continuation,note\nThe keys, are,x\nThe key, is,\n", ["The keys", "The key"]),
        ("a.csv", "sentence,condition\nHi.,a,\nThe dog,b\n", ["Hi.", "The dog"]),
        ("a.csv", 'sentence\n"Yes."\n', ["Yes."]),
        ("a.tsv", 'item\tsentence\tnote\n1\t"I am.\n2\tYou are."\n', ['"I am.', 'You are."']),
        ("a.csv", "prefix,continuation,item\nThe keys, are,1\nThe key,is,2\n", ["The keys", "The key"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_quotes_and_commas_are_read_as_they_were_meant(tmp_path, name, content, expected):
    table = read(tmp_path, name, content)
    assert table["sentence" if "sentence" in table else "prefix"].tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "item,sentence,notes\n1,While he hunted, the deer ran.\n2,The dog barked.\n",
            "row 2: more cells",
        ),
        ("a.csv", "item,sentence,notes\n1,A dog barked.,\n2,Well, he ran.\n", "row 3: more cells"),
        ("a.csv", "item,sentence,notes\n1,Well, he ran.,\n2,Yes, he did.,\n", "row 2: more cells"),
        ("a.csv", "item,sentence,notes,\n1,Well, he ran.,,\n2,He did.,,\n", "row 2: more cells"),
        ("a.csv", "item;sentence;notes\n1;He ran;she hid.;\n2;He did.;\n", "row 2: more cells"),
        ("a.csv", 'item,sentence\n1,"I am tired.\n2,Let us go."\n', "row 2: a double quote opens"),
        ("a.csv", 'item,sentence\n1a,"I am tired.\n1b,Let us go."\n', "row 2: a double quote opens"),
        ("a.txt", "Verdict, sentence, appeal\nOne, two, three\n", "a header or a sentence"),
        ("a.jsonl", '{"sentence": "a", "sentence": "b"}', "'sentence' is given twice"),
        ("a.jsonl", '{"sentence": "a", "note": "\\ud800"}', "row 1: not valid JSON"),
    ],
)
def test_an_ambiguous_file_is_refused(tmp_path, name, content, message):
    with pytest.raises(WuglabError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", 'item\tsentence\n1\t"Stop, thief!"\n', "row 2: the double quotes around a cell"),
        ("a.csv", 'condition,sentence\na,"I am.\nb,You are."\n', "row 2: a double quote opens"),
        (
            "a.csv",
            "item,sentence,note\n1,He ran.,x\n2,When he left, she ran.\n3,He sat.,\n",
            "row 3: more cells",
        ),
        ("a.csv", "item,sentence,note\n1,When she came, we left.\n2,Well, yes.\n", "row 2: more cells"),
        ("a.csv", "item,sentence,note\n1,He ran.\n2,It cost 1,000 dollars.\n", "row 3: more cells"),
        ("a.csv", "item,sentence,note\n1,He ran.\n2,He met Smith Jr., who left.\n", "row 3: more cells"),
        ("a.csv", "item,sentence,note\n1,他来了。\n2,他来了,她走了。\n", "row 3: more cells"),
    ],
)
def test_a_valid_file_that_may_have_been_meant_otherwise_is_announced(tmp_path, name, content, message):
    with pytest.warns(UserWarning, match=message):
        read(tmp_path, name, content)


def test_an_option_that_the_file_has_no_use_for_is_refused(samples):
    with pytest.raises(WuglabError, match="has no sheet"):
        wuglab.read_table(samples / "lines.txt", sheet="Sheet")
    with pytest.raises(WuglabError, match="takes no encoding"):
        wuglab.read_table(samples / "merged-cells.xlsx", encoding="cp1252")


def made_of(*pieces, most=14):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


TABLE_PIECES = (
    *("sentence", "prefix,continuation\n", "item\tsentence\n", "form,class,prefix\n", "True\t", "False\t"),
    *("correct", "wrong", '{"sentence": ', "9" * 5000, "\\ud800", *'a1 ,;|\t\n\n\r"[]{}:\0\ufeff鱼'),
)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=600)
@given(made_of(*TABLE_PIECES), st.sampled_from([".csv", ".tsv", ".txt", ".jsonl", ".xlsx"]))
def test_any_file_gives_a_table_or_a_message(tmp_path_factory, content, suffix):
    from wuglab.stimuli.minimal_pairs import pair_columns, read_pairs

    file = tmp_path_factory.getbasetemp() / f"random{suffix}"
    file.write_bytes(content.encode())
    with contextlib.suppress(WuglabError):
        table = wuglab.read_table(file)
        assert len(table) and table.index.is_unique
    with contextlib.suppress(WuglabError):
        columns = pair_columns(read_pairs(file))
        assert len(columns.texts("sentence_good")) == len(columns.texts("sentence_bad"))


@pytest.mark.filterwarnings("ignore")
@given(st.data())
def test_a_damaged_workbook_gives_a_table_or_a_message(tmp_path_factory, samples, data):
    file = tmp_path_factory.getbasetemp() / "damaged.xlsx"
    shutil.copy(samples / "merged-cells.xlsx", file)
    xml = zipfile.ZipFile(file).read("xl/worksheets/sheet1.xml")
    start = data.draw(st.integers(0, len(xml) - 1))
    with_xml(file, xml, xml[:start] + data.draw(made_of(*'9Z<>"s ', most=3)).encode() + xml[start + 1 :])
    with contextlib.suppress(WuglabError):
        assert "prefix" in Columns(wuglab.read_table(file)).find("prefix")


@settings(max_examples=400)
@given(made_of("(1;%a%)", "(*;%a%)", "9" * 400, "1.5", "٣", *"()[]<>=&|+-;% ."))
def test_any_formula_has_a_value_or_a_message(text):
    with contextlib.suppress(WuglabError):
        assert parse(text).holds(lambda _: 1.0) in (True, False, None)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150)
@given(
    made_of(
        "{name}", "{reflexive}", "{verb}", "{verb2}", "{name2}", "{}", "{1}", "{ name }", *"{} a.\n", most=6
    )
)
def test_any_template_gives_sentences_or_a_message(middle):
    usual = load_study("gender").stimuli
    text = f"{{{usual.contrast.slot}}}{middle}{{{usual.contrast.target}}}"
    with contextlib.suppress(WuglabError), warnings.catch_warnings(record=True, action="always") as said:
        for sample in load_study("gender", {"templates": [{"text": text}]}).stimuli.examples():
            assert sample.text.strip()
            assert not set(sample.text) & set("{}") or "part of no slot" in str(said[0].message)


KEYS = made_of(
    *("seeds", "kind", "model", "title", "words", "anchors", "lexicon", "vision", "pictures", "sg", "folder"),
    *("languages", "script", "templates", "tasks", "learning", "rate", "contrast", "levels", "slurm", "cues"),
    *("analyses", "table", "factors", "effects", "contrasts", "critical", "mechanisms", "methods", "recipe"),
    *("extends", "names", "language", "sentences", ".", ".", "."),
    most=4,
)
VALUES = made_of(
    "1",
    "-1",
    "1e999",
    "nan",
    "true",
    "a",
    "en",
    "scope",
    "9" * 5000,
    "2020-01-01",
    *"[]{}\"',=./~\n\0",
    most=4,
)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=500)
@given(st.sampled_from(["wug", "gender", "scope", "causalgym"]), KEYS, VALUES)
def test_any_setting_gives_a_study_or_a_message(name, key, value):
    with contextlib.suppress(WuglabError):
        assert load_study(name, parse_settings([f"{key}={value}"])).setup.model
