"""load_cases gives the same cases however a file was saved, or says where and why it cannot."""

import copy
import csv
import gzip
import io
import json
import pickle
import runpy
from datetime import date, datetime

import openpyxl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, create_model, field_validator

from niceeval._datasets import load_cases, source
from niceeval._model.errors import UsageError

CLEAN = 'id,question\n007,"Café, s’il vous plaît"\n8,Größe?\n'
CASES = [{"id": "007", "question": "Café, s’il vous plaît"}, {"id": "8", "question": "Größe?"}]
LINES = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in CASES)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets")

    def load(name, content, *model, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_cases(folder / name, *model, **options)

    return load


def separated(separator):
    return "".join(separator.join(row) + "\n" for row in [CASES[0], *(case.values() for case in CASES)])


def workbook(rows, *, merge=None, **other_sheets):
    book = openpyxl.Workbook()
    for name, content in {"Sheet": rows, **other_sheets}.items():
        sheet = book[name] if name in book else book.create_sheet(name)
        for row in content:
            sheet.append(row)
    if merge:
        book.active.merge_cells(merge)
    book.save(data := io.BytesIO())
    return data.getvalue()


SAME_CASES = {
    "bom-crlf.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode.tsv": separated("\t").encode("utf-16"),
    "semicolons.csv": separated(";"),
    "tabs.csv": separated("\t"),
    "pipes.csv": separated("|"),
    "sep.csv": "sep=^\n" + separated("^"),
    "title.csv": "Cases for March\n" + CLEAN,
    "padded-title.csv": "Cases for March,\n,\n" + CLEAN,
    "comma-in-title.csv": "Cases, March\n" + separated(";"),
    "comment.csv": "# made by a, b, and c\n" + CLEAN,
    "empty-rows.csv": "\n" + CLEAN.replace("\n", "\n,\n \n\n"),
    "empty-columns.csv": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces.csv": 'id , question\n007, "Café, s’il vous plaît"\n8, Größe?',
    "UPPER.CSV.GZ": gzip.compress(CLEAN.encode()),
    "list.json": json.dumps(CASES, indent=2).encode("utf-16"),
    "wrapped.json": json.dumps({"tags": ["a"], "cases": CASES, "version": 2}),
    "lines.json": LINES,
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\n"),
    "list.jsonl": json.dumps(CASES),
    "list.yaml": yaml.safe_dump(CASES),
    "wrapped.yml": yaml.safe_dump({"name": "x", "tests": CASES}),
    "documents.yaml": yaml.safe_dump_all(CASES) + "---\n",
    "book.xlsx": workbook(
        [["Title"], [], [None, "id", "question "], *([None, *c.values()] for c in CASES)], E=[]
    ),
}


@pytest.mark.parametrize("name", SAME_CASES)
def test_the_same_cases_however_saved(load, name):
    assert load(name, SAME_CASES[name]) == CASES


BOMB = "- &a0 {a: x}\n" + "".join(f"- &a{n + 1} {{a: [{f'*a{n},' * 9}]}}\n" for n in range(12))
REFUSED = {
    "surplus.csv": ('a,b\n"1\n",2\n3,4,5\n', ":4: .*surplus cell in column 3.*quotes"),
    "all-surplus.csv": ("Id,Text\nx,a,b\ny,c,d\n", ":2: .*surplus"),
    "one-column.csv": ("Question\nHello, you\nBye, you\n", ":2: .*surplus"),
    "unnamed.csv": ("a,,b\n1,2,3\n", ":2: .*column 2"),
    "missing.csv": ("a,b\n1,2\n3\n", ":3: .*column 'b' is missing"),
    "twice.csv": ("a,b,a \n1,2,3\n", ":1: duplicate column 'a'"),
    "joined.csv": ("a,b\n1,2\na,b\n", ":3: .*repeats the header"),
    "total.csv": ("id,q,n\na,x,1\nTotal,,1\n", ":3: .*a total"),
    "open-quote.csv": ('a,b\n1,"x\n2,y\n', ":2: .*never closed"),
    "empty.csv": ("", ": holds no cases"),
    "header.csv": ("a,b\n", ": holds no cases"),
    "chinese.csv": ("id,q\n1,今天天气怎么样\n".encode("gbk"), ": .*encoding="),
    "damaged-utf8.csv": (CLEAN.encode() + b"9,\xff\n", ": .*encoding="),
    "book.csv": (workbook([["a"]]), ": .*name it .xlsx"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-9], ": .*damaged"),
    "cases.parquet": ("", ": .*Use .csv"),
    "empty.json": ("[]", ": holds no cases"),
    "object.json": ('{"id": 1, "messages": [{"a": 1}]}', ": holds one object"),
    "twice.json": ('{"cases": [\n{"a": 1},\n{"a": 1, "a": 2}]}', ":3: duplicate key 'a'"),
    "cut.json": ('[{"a": 1},\n{"a": 2}', ":2: not valid JSON"),
    "cut.jsonl": ('{"a": 1}\n{"a": 2\n{"a": 3}\n', ":2: not valid JSON"),
    "text.jsonl": ('{"a": 1}\n"b"\n', ":2: .*this is text"),
    "deep.jsonl": ('{"a":' * 101 + "1" + "}" * 101, ":1: .*100 levels"),
    "deeper.json": ("[" * 100_000, ":1: .*100 levels"),
    "twice.yaml": ("- a: 1\n  b: 2\n  a: 3\n", ":3: duplicate key 'a'"),
    "colon.yaml": ("- a: 1\n- a: b: c\n", ":2: not valid YAML"),
    "code.yaml": ("- a: !!python/name:os.getcwd\n", ":1: .*not supported"),
    "bomb.yaml": (BOMB, r":\d+: the aliases"),
    "circle.yaml": ("- &a {a: *a}\n", ":1: .*anchor"),
    "deep.yaml": ("[" * 100_000, ":1: .*100 levels"),
    "text.xlsx": (CLEAN, ": cannot be read as a workbook"),
    "sheets.xlsx": (workbook([["a"], [1]], More=[["a"], [2]]), ": .*'More'.*sheet="),
    "error.xlsx": (workbook([["a", "b"], [1, "#N/A"]]), ":2: column 2 .*#N/A"),
    "formula.xlsx": (workbook([["a", "b"], [1, "=A2"]]), ": .*B2 has no saved result"),
    "stray.xlsx": (workbook([["a"], *[[]] * 2000, {"XFD": 1}]), ": .*column XFD"),
    "empty.xlsx": (workbook([]), ": holds no cases"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_the_line_and_the_cause(load, name):
    content, message = REFUSED[name]
    with pytest.raises(UsageError, match=name + message):
        load(name, content)


def test_the_size_limit_counts_unpacked_bytes(load, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    with pytest.raises(UsageError, match="once unpacked"):
        load("big.csv.gz", gzip.compress(b"a\n" * 1000))


def test_options_settle_what_the_file_leaves_open(load):
    assert load("a.csv", "q\n天气\n".encode("gbk"), encoding="gbk") == [{"q": "天气"}]
    assert load("a.xlsx", REFUSED["sheets.xlsx"][0], sheet="More") == [{"a": "2"}]


def test_a_model_picks_the_sheet_that_has_its_columns(load):
    book = workbook([["Read me"], ["Notes"]], Cases=[["Question"], ["a"]])
    assert [case.question for case in load("a.xlsx", book, create_model("M", question=str))] == ["a"]


def test_dates_in_json_are_read_as_in_a_table(load):
    model = create_model("M", day=date)
    assert load("a.jsonl", '{"Day": "31.01.2024"}', model)[0].day == date(2024, 1, 31)
    with pytest.raises(UsageError, match=r"a\.jsonl:2: .*ambiguous"):
        load("a.jsonl", '{"day": "2024-01-01"}\n{"day": "01/02/2024"}', model)


def test_a_relative_path_starts_at_the_calling_file(tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    (tmp_path / "a.py").write_text("cases = load_cases('a.csv')")
    assert runpy.run_path(tmp_path / "a.py", {"load_cases": load_cases})["cases"] == [{"a": "1"}]
    with pytest.raises(UsageError, match=r"absent\.csv: no such file"):
        load_cases("absent.csv")


def test_text_stays_as_written(load):
    assert load("a.jsonl", '{"a": "x\u2028y\x85z"}\n') == [{"a": "x\u2028y\x85z"}]
    for text in ("x\u2028y", "∑∫√≈≠ ±×÷", "─┼─│", "a;b|c", " padded ", "x" * 3_000_000):
        assert load("a.csv", f"q\n{text}\n") == [{"q": text}]
    assert load("a.csv", ",q\n0,a\n1,b\n") == [{"": "0", "q": "a"}, {"": "1", "q": "b"}]


def test_yaml_guesses_no_more_than_json(load):
    text = (
        "- &a {no: NO, id: 007, at: 12:30, on: 2024-01-02, n: 3, x: 1.10, t: true, z: }\n- {<<: *a, n: '4'}"
    )
    first = {
        "no": "NO",
        "id": "007",
        "at": "12:30",
        "on": "2024-01-02",
        "n": 3,
        "x": 1.1,
        "t": True,
        "z": None,
    }
    assert load("a.yaml", text) == [first, first | {"n": "4"}]
    case = load("a.yaml", text, create_model("M", x=str, no=bool, on=date))[1]
    assert (case.x, case.no, case.on) == ("1.10", False, date(2024, 1, 2))


def test_a_sheets_cells_are_text_as_in_csv(load):
    values = [7, 0.1 + 0.2, 123456789012345, True, date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), None]
    (case,) = load("a.xlsx", workbook([list("abcdefg"), values]))
    assert list(case.values()) == [
        "7",
        "0.3",
        "123456789012345",
        "TRUE",
        "2024-01-02",
        "2024-01-02T03:04:00",
        "",
    ]
    merged = load("a.xlsx", workbook([["topic", "q"], ["x", "a"], [None, "b"]], merge="A2:A3"))
    assert [case["topic"] for case in merged] == ["x", "x"]


def test_headers_are_found_whatever_their_case_and_spaces(load):
    (case,) = load("a.csv", "Question ,Expected Answer\na,b\n")
    assert case == {"Question": "a", "Expected Answer": "b"} == json.loads(json.dumps(case))
    for each in (case, case.copy(), copy.deepcopy(case), pickle.loads(pickle.dumps(case))):
        assert (each["question"], each.get("expected_answer"), "QUESTION" in each) == ("a", "b", True)
    assert case.get("other", 1) == 1
    with pytest.raises(KeyError, match="Did you mean 'Question'"):
        case["Qestion"]


@pytest.mark.parametrize(
    ("name", "lines"),
    [("padded-title.csv", [4, 5]), ("sep.csv", [3, 4]), ("list.json", [2, 6]), ("lines.jsonl", [1, 3])],
)
def test_origin_follows_each_case(load, name, lines):
    cases = load(name, SAME_CASES[name])
    cases.reverse()
    assert [cases.origin(index).rpartition("/")[2] for index in (1, 0)] == [f"{name}:{n}" for n in lines]


class Order(BaseModel, extra="forbid"):
    expected_answer: str
    count: int = Field(1, alias="n", gt=0)
    price: float | None
    tags: list[str] = []
    day: date | None = None

    @field_validator("day", mode="before")
    @classmethod
    def month_first(cls, text):
        return datetime.strptime(text, "%m/%d/%Y")


def test_a_model_gets_converted_cells_and_defaults(load):
    text = 'A, b, c, d, e, f\nExpected Answer,N,PRICE,tags,day\n007,,,,\nb,2,1.5,"[""x""]",01/02/2024\n'
    assert [tuple(case.model_dump().values()) for case in load("a.csv", text, Order)] == [
        ("007", 1, None, [], None),
        ("b", 2, 1.5, ["x"], date(2024, 1, 2)),
    ]
    with pytest.raises(UsageError, match=r"a\.csv:5: column 'N': .*greater than 0"):
        load("a.csv", text + "c,0,,,\n", Order)
    with pytest.raises(
        UsageError, match=r"a\.jsonl:1: Order needs the field 'price'; found 'expectedAnswer'"
    ):
        load("a.jsonl", '{"expectedAnswer": "a"}', Order)


@pytest.mark.parametrize(
    ("kind", "separator", "cells", "expected"),
    [
        (float, ";", ["1,5", "1.234,5", "1.234", "1 234"], [1.5, 1234.5, 1234, 1234]),
        (float, "\t", ["1,234.5", "1,234", "−2"], [1234.5, 1234, -2]),
        (float, ",", ["1.234"], [1.234]),
        (int, ";", ["1.234", "5"], [1234, 5]),
        (int, "\t", ["1,000"], [1000]),
        (float, ";", ["2", "1.234"], ":3: column 'x': '1.234' is ambiguous"),
        (int, ";", ["1.000"], ":2: .*ambiguous"),
        (float, "\t", ["1,234"], ":2: .*ambiguous"),
        (float, ";", ["1.5", "2,5"], ":3: .*another way"),
        (float, ",", ["5%"], ":2: column 'x': .*'5%'.*no unit"),
        (int, ",", [""], ":2: column 'x' is empty"),
        (
            date,
            ";",
            ["2024/2/1", "01.02.2024", "Feb 1st, 2024", "1 February 2024", "20240201"],
            [date(2024, 2, 1)] * 5,
        ),
        (date, ",", ["01/02/2024", "13/02/2024"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (datetime, ",", ["2/13/2024 1:05 PM"], [datetime(2024, 2, 13, 13, 5)]),
        (date, ",", ["01/02/2024"], ":2: .*2024-02-01 or 2024-01-02"),
        (date, ",", ["1/2/24"], ":2: .*Write dates as"),
        (datetime, ",", ["45000"], ":2: .*day number"),
    ],
)
def test_numbers_and_dates_are_read_only_when_unambiguous(load, kind, separator, cells, expected):
    text = "".join(f"{'id' if cell == 'x' else 'a'}{separator}{cell}\n" for cell in ["x", *cells])
    model = create_model("M", x=kind)
    if isinstance(expected, str):
        with pytest.raises(UsageError, match=expected):
            load("a.csv", text, model)
    else:
        assert [case.x for case in load("a.csv", text, model)] == expected


CELLS = st.text(st.sampled_from(list("ab1 ,;|\t\"'\n\r#é天\u2028")), max_size=8)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_what_csv_writes_is_read_back(load, rows, separator):
    cases = [{"Id": str(index), "Q": q, "A": a} for index, (q, a) in enumerate(rows)]
    writer = csv.DictWriter(text := io.StringIO(), ["Id", "Q", "A"], delimiter=separator)
    writer.writeheader()
    writer.writerows(cases)
    assert load("a.csv", text.getvalue()) == cases


def test_human_eval(public_data):
    cases = load_cases(public_data / "HumanEval.jsonl.gz")
    assert [case["task_id"] for case in cases] == [f"HumanEval/{n}" for n in range(164)]
