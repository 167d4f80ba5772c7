"""Reading files as people save them, and writing them back."""

import csv
import io
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wuglab
from wuglab.stimuli import files
from wuglab.stimuli.columns import Columns
from wuglab.stimuli.formula import parse
from wuglab.stimuli.syntaxgym import read_suite

SENTENCES = ["Well, she left; he stayed.", "None", "007", "NA", 'She said "hi".', "鸬鹚叼走了鱼。"]


def delimited(rows, delimiter=",", end="\n"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=end).writerows(rows)
    return text.getvalue()


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Columns(wuglab.read_table(tmp_path / name, **options))


ROWS = [["id", "sentence"], *([f"0{i}", s] for i, s in enumerate(SENTENCES))]
SAVED = {
    "plain.csv": delimited(ROWS),
    "excel.csv": "\ufeff"
    + delimited(
        [["My stimuli", ""], ["", ""], ["ID", "Sentence "], *ROWS[1:3], ["", ""], *ROWS[3:]], ";", "\r\n"
    ),
    "hint.csv": "sep=;\n" + delimited(ROWS, ";"),
    "mac.csv": delimited(ROWS, end="\r"),
    "padded.csv": delimited([["", *row, "", ""] for row in ROWS]),
    "tabs.csv": delimited(ROWS, "\t"),
    "typed.tsv": "".join("\t".join(row) + "\n" for row in ROWS),
    "excel.txt": delimited([["My stimuli"], *ROWS], "\t"),
    "one-column.csv": "sentence\n" + "\n".join(SENTENCES),
    "quoted-column.csv": delimited([row[1:] for row in ROWS]),
    "lines.txt": "\n\n".join(SENTENCES),
    "records.jsonl": "\n\n".join(json.dumps({"id": i, "Sentence": s}) for i, s in ROWS[1:]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name):
    assert read(tmp_path, name, SAVED[name]).texts("sentence") == SENTENCES


@pytest.mark.filterwarnings("ignore:.*runs over the next lines")
@given(
    st.lists(st.text(',;\t"\n|= aé鱼', min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_round_trip(tmp_path_factory, texts, delimiter):
    content = delimited([["id", "sentence"], *enumerate(texts)], delimiter)
    assert read(tmp_path_factory.mktemp("trip"), "a.csv", content).texts("sentence") == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "sentence\nfine\ncafé\n".encode("cp1252"), "row 3: not UTF-8.*--encoding"),
        ("a.csv", "sentence\nfine\n".encode("utf-16-le"), "row 1: a zero byte"),
        ("a.csv", "id,sentence\n1,Well, she left.\n", "row 2: more cells"),
        ("a.csv", 'id,sentence\n1,"Hi," she said.\n', "row 2: .*double quote"),
        ("a.csv", "id,sentence\n1,a\nid,sentence\n2,b\n", "row 3: the header is repeated"),
        ("a.csv", "id,text\n1,a\n", "needs the columns 'sentence'.*id, text.*--column"),
        ("a.csv", "sentence,Sentence\na,b\n", "more than one column"),
        ("a.csv", "id,sentence\n\n1, \n", "row 3: 'sentence' is empty"),
        ("a.csv", "sentence\n", "no rows"),
        ("a.txt", "", "no rows"),
        ("a.txt", "1\tOwls hunt.\n", "row 1: a tab"),
        ("a.jsonl", '{"sentence": "a"}\n{"sentence": \n', "row 2: not valid JSON"),
        pytest.param("a.jsonl", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("a.csv", "sentence\n" + "a" * 1_000_001, "row 2: .* limit of 1,000,000", id="long"),
        ("a.xlsx", "sentence\n", "not an xlsx"),
    ],
)
def test_what_is_ambiguous_or_bad_is_named(tmp_path, name, content, message):
    with pytest.raises(wuglab.WuglabError, match=message):
        read(tmp_path, name, content).texts("sentence")


def test_a_named_encoding_and_the_size_limit(tmp_path, monkeypatch):
    assert read(tmp_path, "a.csv", "sentence\n鱼。".encode("gb18030"), encoding="gb18030").texts(
        "sentence"
    ) == ["鱼。"]
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(wuglab.WuglabError, match="over the limit"):
        read(tmp_path, "a.csv", SAVED["plain.csv"])


def test_a_workbook_keeps_text_as_text(tmp_path):
    table = pd.DataFrame(
        {"=name": ["=1+1", "+A1", "#N/A"], "sentence": ["=SUM(A1)", "007", "None"], "n": [1, 2.5, None]}
    )
    wuglab.write_table(table, tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert {cell.data_type for row in book.active["A1:B4"] for cell in row} == {"s"}
    assert Columns(wuglab.read_table(tmp_path / "out.xlsx")).texts("sentence") == list(table["sentence"])
    second = book.create_sheet("more")
    for row in (["A title"], [], ["Sentence"], ["Owls hunt."]):
        second.append(row)
    book.save(tmp_path / "two.xlsx")
    with pytest.raises(wuglab.WuglabError, match="several sheets"):
        wuglab.read_table(tmp_path / "two.xlsx")
    assert wuglab.read_table(tmp_path / "two.xlsx", sheet="more").to_dict() == {"Sentence": {4: "Owls hunt."}}


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(wuglab.WuglabError, match="does not fit"):
        wuglab.write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "out.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


VALUES = {("a", 1): 2.0, ("b", 1): 5.0, ("a", 2): 2.0005}
terms = st.sampled_from(
    [*((f"({region};%{name}%)", value) for (name, region), value in VALUES.items()), ("1.5", 1.5)]
)
sums = st.recursive(
    terms,
    lambda inner: st.tuples(inner, st.sampled_from("+-"), inner, st.sampled_from(["[]", "()"])).map(
        lambda t: (
            f"{t[0][0]} {t[1]}{t[3][0]}{t[2][0]}{t[3][1]}",
            t[0][1] + t[2][1] if t[1] == "+" else t[0][1] - t[2][1],
        )
    ),
)


@given(
    st.lists(
        st.tuples(st.sampled_from("&|"), sums, st.sampled_from("<>"), sums).filter(
            lambda t: abs(t[1][1] - t[3][1]) > 1e-6
        ),
        min_size=1,
    )
)
def test_a_formula_has_the_value_that_it_was_built_with(clauses):
    text, expected = "", None
    for connective, (left, a), relation, (right, b) in clauses:
        holds = a < b if relation == "<" else a > b
        expected = (
            holds if expected is None else (expected and holds) if connective == "&" else (expected or holds)
        )
        text += f"{connective if text else ''} {left}{relation} {right}"
    assert parse(text).holds(VALUES.get) == expected


@given(st.text("()[]<>=&|+-1;%a* .", max_size=20))
def test_any_formula_is_parsed_or_refused(text):
    try:
        formula = parse(text)
    except wuglab.WuglabError:
        return
    assert formula.holds(lambda _: 1.0) in (True, False)


def test_equality_in_a_formula_has_a_tolerance():
    assert parse("(1;%a%) = (2;%a%)").holds(VALUES.get)
    assert not parse("(1;%a%) = 2.002").holds(VALUES.get)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os').system('true')", "unexpected"),
        ("[" * 51 + "1 < 2" + "]" * 51, "limit of 50"),
        pytest.param("1 + " * 3000 + "1 < 2", "limit of 10,000", id="long"),
        ("(1;%a%) < (1;%c%)", "no condition 'c'"),
        ("(9;%a%) < 1", "no region 9"),
    ],
)
def test_a_bad_prediction_is_refused_when_the_suite_is_read(tmp_path, formula, message):
    item = {
        "item_number": 1,
        "conditions": [{"condition_name": "a", "regions": [{"region_number": 1, "content": "x"}]}],
    }
    (tmp_path / "suite.json").write_text(json.dumps({"predictions": [{"formula": formula}], "items": [item]}))
    with pytest.raises(wuglab.WuglabError, match=f"prediction 1: .*{message}"):
        read_suite(tmp_path / "suite.json")


@pytest.mark.parametrize("name", ["in.csv", "in.xlsx"])
def test_a_missing_column_is_reported_with_the_header_and_not_the_title_above_it(tmp_path, name):
    rows = [["Pilot 2"], [], ["item", "text"], [1, "Well, yes, no."], [2, "Owls hunt."]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(data := io.BytesIO())
    with pytest.raises(wuglab.WuglabError, match="its columns are: item, text. Rename"):
        read(tmp_path, name, delimited(rows) if name == "in.csv" else data.getvalue())
