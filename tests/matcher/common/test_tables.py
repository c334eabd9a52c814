import io
import math
import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher.common import tables
from matcher.common.tables import TableError, read_table, write_csv


def read(text, **options):
    return read_table(io.BytesIO(text.encode()), name="t.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "name,mean_error\n007,0.5\nNA,1.25\n",
        "\ufeffName;Mean Error\r\n007;0,5\r\n\r\nNA;1,25\r\n;\r\n",
        "name\tMEAN-ERROR\r 007 \t5e-1\rNA\t1.25",
        'My study\n\nname, mean_error,\n"007", "0,5",\nNA, "1,25",\n',
        "sep=;\nExported;today\nname;mean_error\n007;0.5\nNA;1.25\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    table = read(text, expect=["name"])
    assert table.columns["name"] == ["007", "NA"]
    assert table.numbers("mean_error") == [0.5, 1.25]


def test_the_sheet_with_the_expected_columns_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes", "on", "the", "study"])
    sheet = book.create_sheet()
    for row in (["A title"], [], ["Name", "Rank"], ["007", 2], ["NA", None]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", expect=["name"])
    assert table.columns == {"name": ["007", "NA"], "rank": ["2", ""]}
    assert table.rows == [4, 5]
    assert math.isnan(table.numbers("rank")[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv: the file is empty"),
        ("a,b\n\n1,x\n", "t.csv, row 3: b is 'x', which is not a number"),
        ("a,b\n1,1e999\n", "row 2: b is '1e999'"),
        ('a,b\n1,"1,234"\n', "row 2: .* decimals or thousands"),
        ("a;b\n1;1.500\n1;2,5\n", "row 3: .* decimals or thousands"),
        ("a;b\n0,5;1.201\n", "row 2: .* decimals or thousands"),
        ("a,b\n1,0,5\n", "row 2: there are more cells"),
        ("x,y,z\n1,2,3\n4,5,6,odd\n", "row 3: there are more cells"),
        ("a,b,B\n1,2,3\n", "row 1: two columns are called 'b'"),
        ('<r><sound id="s0"/></r>', "t.csv: this is XML, HTML or JSON, not a table"),
        ('[{"a": 1, "b": 2}]', "not a table"),
        ("PK\x03\x04 broken", "not an .xlsx workbook"),
    ],
)
def test_faults_name_the_row_and_cause(text, message):
    with pytest.raises(TableError, match=message):
        read(text, expect=["a"]).numbers("b")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_each_of_excels_encodings_is_read(encoding):
    table = read_table(io.BytesIO("Nöm\tb\nflûte – 5 €\t1\n".encode(encoding)))
    assert table.columns == {"nöm": ["flûte – 5 €"], "b": ["1"]}


def test_a_file_that_is_not_text_is_refused():
    with pytest.raises(TableError, match="this is not text"):
        read_table(io.BytesIO(bytes(range(256)) * 4))


def test_a_header_may_have_gaps():
    table = read(",File,,A-old.wav\nMy test,today,yes,70\n")
    assert table.headings == {"file": "File", "a_old.wav": "A-old.wav"}
    assert table.unnamed == {1: ["My test"], 3: ["yes"]}


def test_missing_files_and_huge_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(TableError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(tables, "MAX_BYTES", 5)
    with pytest.raises(TableError, match="at most"):
        read("a,b\n1,2\n")


def test_formulas_are_written_as_text_and_numbers_as_numbers():
    file = io.StringIO()
    write_csv(file, ["=a"], [["=1+1"], ["@x"], [-1.5], [2.0], [math.nan]])
    assert file.getvalue().split() == ["\ufeff'=a", "'=1+1", "'@x", "-1.5", "2", '""']


@given(st.text("'=+-@,;\"\n\t aé1"), st.floats(allow_nan=False, allow_infinity=False))
def test_what_is_written_reads_back(text, number):
    text = unicodedata.normalize("NFC", text.strip())
    file = io.StringIO()
    write_csv(file, ["text", "number"], [[text, number]])
    table = read(file.getvalue(), expect=["text"])
    assert (table.columns["text"], table.numbers("number")) == ([text], [number])
