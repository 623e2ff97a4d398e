"""Delimited text gives the clean file's matrix, or a refusal that names the line and the cause."""

import gzip

import numpy as np
import pytest

from sdgemm.tools.files import Answers, read_matrix

CLEAN = "1.5,-2,3000.25\n4,0.125,6\n"
MATRIX = [[1.5, -2, 3000.25], [4, 0.125, 6]]


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    def read(content, dtype=np.float32, **answers):
        path = tmp_path / "a.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_matrix(str(path), dtype, notes.append, Answers(**answers)).values

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ",\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("-", "\u2212"),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        gzip.compress(CLEAN.encode(), mtime=0),
        '"1.5","-2","3000.25"\n"4","0.125","6"\n',
        '"1,5",-2,"3000,25"\n4,"0,125",6\n',
        '1.5,-2,"3,000.25"\n4,0.125,6\n',
        "1,5;-2;3.000,25\n4;0,125;6\n",
        "1,5;-2;3\u00a0000,25\n4;0,125;6\n",
        "+15e-1 -2. 3.00025D+03\n4 .125 6\n",
    ],
)
def test_spellings_of_a_matrix_read_the_same_without_a_note(read, notes, content):
    assert read(content).tolist() == MATRIX
    assert notes == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a,b,c\n" + CLEAN, "header or title (line 1)"),
        ("Run 7,,\nExported,2024\n\na,b,c\n" + CLEAN, "lines 1 to 4"),
        ("2024 results\n" + CLEAN, "line 1"),
        ("sep=,\n" + CLEAN, "line 1"),
        ("# 1,2,3\n" + CLEAN, "line 1"),
        ("Größe,b,c\n".encode("cp1252") + CLEAN.encode(), "line 1"),
        ("Results; first, second\n" + CLEAN.replace(",", " "), "line 1"),
        ("My matrix\n" + CLEAN.replace(",", " "), "line 1"),
        (CLEAN + ",,\n", "empty cells (from line 3)"),
        (CLEAN.replace("\n", ",\n"), "empty cells after column 3"),
        (CLEAN.replace(",", " ").replace(".", ","), "commas as decimal marks"),
        (",0,1,2\n0,1.5,-2,3000.25\n1,4,0.125,6\n", "row labels"),
        (" 0 1 2\n0 1.5 -2 3000.25\n1 4 0.125 6\n", "row labels"),
        (",a,b,c\n7,1.5,-2,3000.25\n3,4,0.125,6\n", "row labels"),
        (",2020,2021,2022\nx,1.5,-2,3000.25\ny,4,0.125,6\n", "row labels"),
        ("day,a,b,c\n2024-01-01,1.5,-2,3000.25\n2024-01-02,4,0.125,6\n", "row labels"),
        ('"","V1","V2","V3"\n"1",1.5,-2,3000.25\n"2",4,0.125,6\n', "row labels"),
        ('"";"V1";"V2";"V3"\n"1";1,5;-2;3000,25\n"2";4;0,125;6\n', "row labels"),
        ('"a" "b" "c"\n"5" 1.5 -2 3000.25\n"9" 4 0.125 6\n', "row labels"),
        ('"1" 1.5 -2 3000.25\n"2" 4 0.125 6\n', "row labels"),
        ("V1 V2 V3\n1 1.5 -2 3000.25\n2 4 0.125 6\n", "row labels"),
        ("a\tb\tc\n1\t1.5\t-2\t3000.25\n2\t4\t0.125\t6\n", "row labels"),
        ("  [,1] [,2] [,3]\n[1,] 1.5 -2 3000.25\n[2,] 4 0.125 6\n", "row labels"),
        ('"x, y",1.5,-2,3000.25\nRow 2,4,0.125,6\n', "row labels"),
    ],
)
def test_whatever_is_skipped_is_said(read, notes, content, said):
    assert read(content).tolist() == MATRIX
    (note,) = notes
    assert "a.csv: " in note
    assert said in note


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("7", [[7]]),
        ("0,1,2", [[0, 1, 2]]),
        ("x\n1.5\n2\n", [[1.5], [2]]),
        (",0\n0,1.5\n1,2\n", [[1.5], [2]]),
        ("Run 7\n#1,17\n#2,29\n", [[17], [29]]),
        ("Row 1,5\nRow 2,25\n", [[5], [25]]),
        ("1,5\n2,25\n", [[1, 5], [2, 25]]),
        ("0.0,1.0,2.0\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("1,125;2\n", [[1.125, 2]]),
        ("1.125\t2\n", [[1.125, 2]]),
        ("1.125;2\n" * 300 + "0,5;2\n", [[1125, 2]] * 300 + [[0.5, 2]]),
        ("1,125\t2\n0.5\t2\n", [[1125, 2], [0.5, 2]]),
        ("Inf,-inf\n", [[np.inf, -np.inf]]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_close_calls_read_as_documented(read, content, expected):
    assert read(content).tolist() == expected


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("top", ["", "Results of 2024\n\n"])
@pytest.mark.parametrize(
    ("content", "rows", "columns"),
    [
        ("a,b,c,land\n1.5,-2,3000.25,AL\n4,0.125,6,NA\n", [["AL", "NA"]], [["a", "b", "c"]]),
        ("1.5,x,-2,3000.25\n4,y,0.125,6\n", [["x", "y"]], []),
        ("p,1.5,-2,3000.25,2024-01-01\nq,4,0.125,6,2024-01-02\n", [["p", "q"], ["2024-01-01", "2024-01-02"]], []),
        ('"k","a","b","c"\n"5","x",1.5,-2,3000.25\n"9","y",4,0.125,6\n', [["5", "9"], ["x", "y"]], [["a", "b", "c"]]),
    ],
)
def test_a_column_of_words_is_labels_wherever_it_stands(tmp_path, notes, delimiter, top, content, rows, columns):
    (tmp_path / "a.csv").write_text(top + content.replace(",", delimiter))
    matrix = read_matrix(str(tmp_path / "a.csv"), np.float32, notes.append)
    assert (matrix.values.tolist(), matrix.labels[0], matrix.labels[1][-1:]) == (MATRIX, rows, columns)
    assert "the row labels (column" in notes[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "content",
    [
        "item,a,b\nx,1.5,2\ny,-3,4.25\nz,5,6.5\nTotal,3.5,12.75\n",
        "x,1.5,2\ny,-3,4.25\nz,5,6.5\nRazem,3.5,12.75\n",
        "1.5,2,x\n-3,4.25,y\n5,6.5,z\n3.5,12.75,Razem\n",
        "x,101.26,20.11\ny,33.33,45.27\nRazem,134.6,65.4\n",  # The totals are rounded,
        "x,101.3,20.1\ny,33.3,45.3\nz,7.7,1.1\nRazem,142.2,66.6\n",  # or the rows are.
        "x,33.3\ny,33.3\nz,33.3\nTOTAL:,100\n",
        "x,1\ny,2\nSum,3\n",
        "x,10,0.25\ny,20,0.75\nAll,30,0.5\n",  # The last column has a mean.
    ],
)
def test_a_row_of_totals_is_refused_with_a_cure_each_way(read, notes, content, dtype):
    with pytest.raises(ValueError, match=f"line {content.count(chr(10))}: .*--skip-totals or --keep-totals"):
        read(content, dtype)
    whole = read(content, dtype, skip_totals=False)
    assert len(whole) == content.count("\n") - content.startswith("item")
    assert read(content, dtype, skip_totals=True).tolist() == whole[:-1].tolist()
    assert any("skipped the totals" in note for note in notes)


@pytest.mark.parametrize("skip_totals", [None, True])
@pytest.mark.parametrize(
    ("content", "is_noted"),
    [
        ("x,1\ny,2\nz,3\n", True),
        ("x,1000\ny,2000\nz,3000\n", True),
        ("x,1,0\ny,0,1\nz,1,1\n", True),
        ("x,0,0\ny,0,0\nz,0,0\n", False),
        ("x,1.25,2.75\ny,1.25,2.75\n", False),
        ("x,1.5,2\ny,-3,4.25\nz,-1.5,7.25\n", False),
        ("x,1.5,2\ny,-3,4.25\nTotal,71.5,0.25\n", False),
        ("x,1.5,2\ny,nan,4.25\nz,nan,inf\n", False),
        ("1.5,2\n-3,4.25\n-1.5,6.25\n", False),
    ],
)
def test_a_last_row_that_may_be_a_sum_by_chance_is_data(read, notes, content, is_noted, skip_totals):
    assert len(read(content, skip_totals=skip_totals)) == content.count("\n")
    assert any("sum of the rows above" in note for note in notes) == is_noted


def test_a_named_column_that_counts_the_rows_is_kept_with_a_note(read, notes):
    assert read("t,x\n0,1.5\n1,2\n").tolist() == [[0, 1.5], [1, 2]]
    assert "column 1 as data" in notes[1]


def test_a_typed_integer_matrix_that_starts_like_a_header_is_kept_with_a_note(read, notes):
    assert read("0 1\n1 0\n").tolist() == [[0, 1], [1, 0]]
    assert "line 1 as data" in notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,1,2\n" + CLEAN, "line 1: .*header of column numbers"),
        ("0,1,2\n3,4,5\n", "line 1: .*header of column numbers"),
        ("0\n1.5\n2.5\n", "line 1: .*header of column numbers"),
        ("name,2020,2021\nx,1.5,2\n", "line 1: .*header of column numbers"),
        ('"1","2","3"\n' + CLEAN, "line 1: .*header of column numbers"),
        ("id,0,1\n0,1.5,2\n1,3,4\n", "line 1: 'id' in column 1"),
        ("Unnamed: 0,a\n0,1.5\n1,3\n", "line 1: .*row labels or data"),
        ("#,a\n1,1.5\n2,3\n", "line 1: .*row labels or data"),
        (",,a\n0,0,1.5\n0,1,3\n", "line 1: .*row labels or data"),
        (",0,1\n5,6,7\n", "line 1: .*first value is missing"),
        ("a b\n1 0.5 2\n2 0.5 3\n", "line 1: .*one cell fewer"),
        ("x\n1,5\n2,25\n", "line 2: .*decimal comma"),
        ("1,5\n2,05\n", "line 2: .*decimal comma"),
        ("1\t2\n1,234\t5\n", "line 2: .*'1,234'.*thousands"),
        ("1.234;5\n", "line 1: .*'1.234'.*thousands"),
        ("1,5;2\n1.5;2\n", "line 2: '1.5' in column 1 .*decimal commas"),
        ("1,2x,3\n" + CLEAN, "line 1: '2x' in column 2 is not a number"),
        ("l,2,3\n" + CLEAN, "line 1: 'l' in column 1 is not a number"),
        ("$1,2\n$3,4\n", "line 1: '.1' in column 1 is not a number"),
        ("a,b\n1,x\n2,3\n", "line 2: 'x' in column 2 is not a number"),
        ("1.5,x\n" * 300 + "2,3\n", "line 301: '3' stands among the words of column 2"),
        ("1.5,7\n2,x\n3,y\n", "line 1: '7' stands among the words"),
        ("1 + 2\n3 - 4\n", "line 1: '.' in column 2 is not a number"),
        ("1,NA\n2,NA\n", "line 1: 'NA' .*missing"),
        ("2000,2010,land\n1.5,2,x\n3,4,y\n", "line 1: .*header of column numbers or years"),
        (",2,x\n1.5,2,y\n3,4,z\n", "line 1: the empty cell in column 1"),
        ("1_0,2\n3,4\n", "line 1: '1_0'"),
        ("NA,NA,NA\n" + CLEAN, "line 1: 'NA' .*missing"),
        ("#DIV/0!,2,3\n" + CLEAN, "line 1: .*missing"),
        (",2.5,3\n" + CLEAN, "line 1: the empty cell in column 1"),
        (CLEAN + "\n1,,3\n", "line 4: the empty cell in column 2"),
        ("a,b,c\n1,2,\n3,4,\n", "line 2: the empty cell in column 3"),
        ('x\n1.5\n""\n2\n', "line 3: the empty cell"),
        (CLEAN + "7", "line 3: it has 1 cell instead of 3"),
        ("1,2\n" + CLEAN, "line 1: it has 2 cells instead of 3"),
        ("x,1\ny,1,2\nz,3,4\n", "line 1: it has 2 cells instead of 3"),
        ('"1","2"\n' * 300 + '"3","4', "line 301: .*quote"),
        (" (1+2j)\n (3+4j)\n", "line 1: .*complex"),
        (CLEAN + "1,1e39,3\n", r"line 3: 1e\+39 is too large for float32"),
        (CLEAN + "1,1e400,3\n", "line 3: '1e400' .*too large"),
        ("a,b\n", "no row of numbers"),
        ("\n# nothing\n", "no row of numbers"),
        ("", "empty"),
        (b"\0\1\2\3\4", "binary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-6], "truncated"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_doubtful_files_are_refused_with_line_and_cause(read, content, message):
    with pytest.raises(ValueError, match=rf"^[^\n]*a\.csv: [^\n]*{message}[^\n]*$"):
        read(content)


@pytest.mark.parametrize(
    ("content", "answers", "expected"),
    [
        ("land,1990,2000,2020\nx,1.5,-2,3000.25\ny,4,0.125,6\n", {"header": True}, MATRIX),
        ("land,2020,2010\nx,1,2\n", {"header": True}, [[1, 2]]),
        ("land,2020\nx,1\n", {"header": True}, [[1]]),
        ("1990,2000,2020\n" + CLEAN, {"header": True}, MATRIX),
        ("1990,2000,2020\n" + CLEAN, {"header": False}, [[1990, 2000, 2020], *MATRIX]),
        ("Births table\nland 1990 2000\nx 1.5 2\n", {"header": True}, [[1.5, 2]]),
        ("dose,5,10,50\nx,1.5,-2,3000.25\ny,4,0.125,6\n", {"header": True}, MATRIX),
        ("x,5,10\ny,1.5,2\n", {"header": False}, [[5, 10], [1.5, 2]]),
        ("0,1,2\n" + CLEAN, {"header": True}, MATRIX),
        ("0,1,2\n3,4,5\n", {"header": False}, [[0, 1, 2], [3, 4, 5]]),
        (",0,1\n5,6,7\n", {"header": True}, [[6, 7]]),
        ("1990,2000\nx,1,2\ny,3,4\n", {"header": True}, [[1, 2], [3, 4]]),
        ("id,0,1\n0,1.5,2\n1,3,4\n", {"header": True, "row_labels": True}, [[1.5, 2], [3, 4]]),
        ("id,a\n7,1.5\n3,2\n", {"row_labels": True}, [[1.5], [2]]),
        ("id,a\n7,1.5\n3,2\n", {"row_labels": False}, [[7, 1.5], [3, 2]]),
        ("a b\n1 0.5 2\n2 0.5 3\n", {"row_labels": True}, [[0.5, 2], [0.5, 3]]),
        ("a b\n1 0.5 2\n2 0.5 3\n", {"row_labels": False}, [[1, 0.5, 2], [2, 0.5, 3]]),
        ("x\n1,5\n2,25\n", {"row_labels": True}, [[5], [25]]),
        ("1st,1.5\n2nd,2\n", {"row_labels": True}, [[1.5], [2]]),
        (",Unnamed: 0,a\n0,7,1.5\n1,3,2\n", {"row_labels": True}, [[7, 1.5], [3, 2]]),
        (",index,a\n0,0,1.5\n1,1,2\n", {"row_labels": True}, [[0, 1.5], [1, 2]]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_the_options_that_a_refusal_names_settle_it(read, content, answers, expected):
    with pytest.raises(ValueError, match="line ") as refusal:
        read(content)
    for name, value in answers.items():
        assert f"--{'' if value else 'no-'}{name.replace('_', '-')}" in str(refusal.value)
    assert read(content, **answers).tolist() == expected


@pytest.mark.parametrize(
    ("content", "answers", "expected"),
    [
        ("0.5,1.5,2.5\n" + CLEAN, {"header": True}, MATRIX),
        ("Title\n0.5,1.5,2.5\n" + CLEAN, {"header": True}, MATRIX),
        ("Title\na,b,c\n" + CLEAN, {"header": True}, MATRIX),
        ("Title\n" + CLEAN, {"header": False}, MATRIX),
        ("V1 V2\n1 0.5 2\n2 0.5 3\n", {"header": True}, [[0.5, 2], [0.5, 3]]),
        (CLEAN, {"row_labels": True}, [row[1:] for row in MATRIX]),
        (",a\n0,1.5\n1,2\n", {"row_labels": False}, [[0, 1.5], [1, 2]]),
    ],
)
def test_the_options_overrule_the_file(read, content, answers, expected):
    assert read(content, **answers).tolist() == expected


@pytest.mark.parametrize(
    ("content", "answers", "message"),
    [
        ("a,b,c\n" + CLEAN, {"header": False}, "line 1: 'a' in column 1"),
        ("x,1.5\ny,2\n", {"row_labels": False}, "line 1: 'x' in column 1"),
        ("1.5\n2\n", {"row_labels": True}, "one column"),
        ("1,x\n2,y\n", {"row_labels": True}, "one column"),
        ("x\n1,5\n2,25\n", {"header": True}, "decimal comma"),
        ("2000\n1,5\n2,25\n", {"header": True}, "decimal comma"),
        ("1.5,2\n", {"header": True}, "no row of numbers"),
    ],
)
def test_an_option_that_the_file_contradicts_is_refused(read, content, answers, message):
    with pytest.raises(ValueError, match=message):
        read(content, **answers)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", ["", "name,a,b,c\n", ",a,b,c\n"])
@pytest.mark.parametrize("labels", [("all", "% up"), ("% up", "all"), ("#1", "#2"), ("#1", "rest"), ("# sold", "%up")])
def test_a_label_may_start_like_a_comment(read, delimiter, header, labels):
    rows = "".join(f"{label},{row}\n# a comment\n" for label, row in zip(labels, CLEAN.split(), strict=True))
    assert read((header + rows).replace(",", delimiter)).tolist() == MATRIX


def test_a_file_of_comments_is_a_table_only_on_request(read):
    content = "".join(f"% a,{row}\n" for row in CLEAN.split())
    with pytest.raises(ValueError, match="--row-labels"):
        read(content)
    assert read(content, row_labels=True).tolist() == MATRIX


def test_a_label_like_a_comment_is_found_above_labels_that_are_numbers(read):
    assert read(",a,b,c\n% up,1.5,-2,3000.25\n7,4,0.125,6\n").tolist() == MATRIX


@pytest.mark.parametrize("delimiter", ", ")
@pytest.mark.parametrize(
    "comment", ["# 7,8,9", "% 7,8,9", "# 2,3", "#a,b,c", "#note", "#####", "%---", '# 5" disk', "# type: string"]
)
def test_comments_stay_comments(read, delimiter, comment):
    first, second = CLEAN.split()
    assert read(f"{comment}\n{first}\n{comment}\n{second}\n".replace(",", delimiter)).tolist() == MATRIX


def test_a_space_makes_a_comment_of_a_row_as_the_refusal_says(read):
    with pytest.raises(ValueError, match=r"line 1: '#7' .*start the line with '# '"):
        read("#7,8,9\n" + CLEAN)
    assert read("# #7,8,9\n" + CLEAN).tolist() == MATRIX


@pytest.mark.parametrize("title", ["********", "*** Step 12345 of 7 ***", "Run 7,,\n,,"])
def test_decorated_titles_are_skipped(read, title):
    assert read(f"{title}\n{CLEAN if ',' in title else CLEAN.replace(',', ' ')}").tolist() == MATRIX


@pytest.mark.parametrize("error", ["#NV", "#N/D", "#Н/Д", "#¡DIV/0!", "#WERT!", "#NOM?", "#HIÁNYZIK", "Err:502"])
@pytest.mark.parametrize(
    ("content", "line"), [("1,5;2\n@;3\n2;4\n", 2), ("@;2\n@;3\n", 1), ("@;@\n1;2\n", 1), ("1\n2\n@\n", 3)]
)
def test_a_spreadsheets_error_is_refused_in_any_language(read, error, content, line):
    with pytest.raises(ValueError, match=f"line {line}: .* column 1 is a missing value"):
        read(content.replace("@", error))


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("1.5,2\n,\n3,4\n", 2),
        ("1.5\t2\n\t\n3\t4\n", 2),
        ('1.5;2\n"";""\n3;4\n', 2),
        (",\n1.5,2\n", 1),
        ("a,b\n,\n1.5,2\n", 2),
        (",a,b\nx,,\ny,1.5,2\n", 2),
        ("x,NA,NA\ny,1.5,2\n", 1),
        ("1.5,2\n" * 300 + ",\n3,4\n", 301),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_row_without_values_is_refused(read, content, line):
    with pytest.raises(ValueError, match=f"line {line}: .*missing value"):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" ***** 1.0\n ***** 2.0\n", "line 1: .*too wide"),
        (" ***** *****\n 1.0 2.0\n", "line 1: .*too wide"),
        (" 1.0 2.0\n 1.0*****\n", "line 2: .*too wide"),
        (" 0.25-101 1.0\n", "line 1: .*exponent without its E"),
        (" 1.0 2.0\n 1.0 -0.25+101\n", "line 2: .*exponent without its E"),
        (" 1.0 2.0\n 0.1E+01-0.2E+01\n", "line 2: .*run together"),
    ],
)
def test_fortrans_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message + ".*ES26.17E3"):
        read(content)
    assert read("  2.50000000000000000E-102 -1.00000000000000000E+000\n", np.float64).tolist() == [[2.5e-102, -1]]


def octave(name, kind, body="# rows: 2\n# columns: 3\n 1.5 -2 3000.25\n 4 0.125 6\n"):
    return f"# name: {name}\n# type: {kind}\n{body}\n\n"


@pytest.mark.parametrize("kind", ["matrix", "float matrix", "global matrix", "calibration"])
def test_one_full_octave_matrix_is_read(read, kind):
    assert read(octave("A", kind)).tolist() == MATRIX


@pytest.mark.parametrize(
    ("content", "line"),
    [
        *((octave("A", f"{kind} matrix"), 2) for kind in ("diagonal", "float diagonal", "sparse", "sparse bool")),
        *((octave("A", f"{kind} matrix"), 2) for kind in ("permutation", "complex", "int32", "bool", "global sparse")),
        *((octave("A", kind), 2) for kind in ("range", "double_range", "sq_string", "cell", "scalar struct")),
        (octave("A", "matrix", "# ndims: 3\n 1 1 2\n 5\n 6\n"), 3),
        (octave("A", "scalar", "5\n") + octave("B", "scalar", "6\n"), 6),
        (octave("A", "matrix", " 1.5 2\n" * 300) + octave("B", "matrix"), 305),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_other_octave_files_are_refused_with_a_way_to_save(read, content, line):
    with pytest.raises(ValueError, match=f"line {line}: .*Octave.*dlmwrite"):
        read(content)


@pytest.mark.parametrize(
    ("content", "column"), [("0,1.5\n1,2\n", 1), ("1,5\n2,7\n3,4\n", 1), ('"","X","a"\n"1",1,1.5\n"2",2,2\n', 2)]
)
def test_a_column_that_counts_the_rows_is_noted(read, notes, content, column):
    assert read(content).shape[1] == 2
    assert f"column {column} as data, although it counts the rows" in notes[-1]


@pytest.mark.parametrize("content", ["1879,1955\n1867,1934\n", "x,1,0,0\ny,0,0.5,0.5\n", "x,1,2\ny,3,4\n"])
def test_integers_that_are_no_header_stay_data(read, content):
    assert len(read(content)) == 2


def test_rounding_is_counted_and_faults_are_placed_across_blocks(read, notes):
    text = ("0.1" + ",0.5" * 99 + "\n") * 1000
    assert read(text).shape == (1000, 100)
    assert notes[0].endswith("rounded 1,000 of 100,000 values to float32")
    with pytest.raises(ValueError, match="line 1001: "):
        read(text + "1,2\n")


def test_float64_keeps_every_digit(read, notes):
    assert read("0.1,1e300\n", np.float64).tolist() == [[0.1, 1e300]]
    assert notes == []
