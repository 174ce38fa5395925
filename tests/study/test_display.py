"""Tables as plain text."""

from svmkit.study.display import Table, as_text


def test_wide_letters_line_up_and_markup_stays_text():
    table = Table("", ["name", "n"], "<>", [["企鹅", "1"], ["[/b]:ok:", "22"], ["\x1b", "3"]])
    assert as_text([table], 80).splitlines() == [
        "name       n",
        "企鹅       1",
        "[/b]:ok:  22",
        "\\x1b       3",
    ]


def test_a_narrow_screen_wraps_the_last_column_and_cuts_nothing():
    rows = [["a heading that is wider than the screen"], ["1.234567", "reduced, refined"]]
    assert as_text([Table("", ["objective", "route"], "><", rows)], 12).splitlines() == [
        " objective route",
        "a heading",
        "  that is",
        "  wider than",
        "  the screen",
        "  1.234567 reduced,",
        "           refined",
    ]


def test_a_wide_table_goes_on_below_itself_with_its_names():
    table = Table("", ["set", "a", "b b", "c", "d"], "<>>>>", [["x", *["0.1 ± 0.2"] * 4]])
    assert as_text([table], 30).split("\n\n") == [
        "set          a        b b\nx    0.1 ± 0.2  0.1 ± 0.2",
        "set          c          d\nx    0.1 ± 0.2  0.1 ± 0.2",
    ]


def test_a_long_name_gets_its_own_line_and_is_not_broken():
    rows = [["my_long_file.py:Name:C=2", "12 ms", "3 ms"], ["plain", "1 ms", "2 ms"]]
    assert as_text([Table("", ["name", "time", "own"], "<>>", rows)], 24).splitlines() == [
        "name    time   own",
        "my_long_file.py:Name:C=2",
        "       12 ms  3 ms",
        "plain   1 ms  2 ms",
    ]


def test_a_title_is_broken_before_a_text():
    table = Table("", ["fit", "status", "its time"], "<<>", [["a", "not separable", "1ms"]])
    assert as_text([table], 22).splitlines()[1:] == [
        "fit status        time",
        "a   not separable  1ms",
    ]
