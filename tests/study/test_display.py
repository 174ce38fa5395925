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
        "a heading that is wider than the screen",
        "  1.234567 reduced,",
        "           refined",
    ]
