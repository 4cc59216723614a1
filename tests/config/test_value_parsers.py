"""Properties of the parsers for dates, money, cadences and stop conditions."""

import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automaton.config import loops, value_parsers
from automaton.config.loops import Stop
from automaton.config.value_parsers import Unreadable

pytestmark = pytest.mark.proof
DAYS = st.dates(date(2000, 1, 1), date(2099, 12, 31))
CASES = st.sampled_from([str, str.upper, str.lower, str.title])
# What people put around a value.
DRESS = st.sampled_from(
    ["{}", " {} ", "{}.", "`{}`", '"{}"', "**{}**", "{} (for now)", "{}  # a remark", "{} — see above"]
)
CENTS = st.integers(0, 100 * value_parsers.LARGEST)


def ordinal(number):
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def read(parser, text):
    """Its value, or None for a refusal that has a fix. Nothing else may be raised."""
    try:
        return parser(text)
    except Unreadable as error:
        assert error.problem and error.fix
        return None


SPELLINGS = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%-m.%-d", "%Y‑%m‑%d", "%Y-%m-%dT00:00:00Z", "%Y-%m-%d 00:00", "%d-%b-%Y")
SPELLINGS += ("%-d %B %Y", "%b %-d, %Y", "%b. %d %Y", "%A, %B %d, %Y", "%a %d %b %Y", "{} of %B %Y", "%B {}, %Y")


@given(DAYS, st.sampled_from(SPELLINGS), CASES, DRESS)
def test_a_date_in_any_usual_spelling(day, form, case, dress):
    assert value_parsers.day(dress.format(case(day.strftime(form).format(ordinal(day.day))))) == day


@given(DAYS, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%-d.%-m.%Y", "%m-%d-%Y"]))
def test_a_date_in_numbers_is_refused_just_where_it_has_two_readings(day, form):
    assert read(value_parsers.day, day.strftime(form)) == (day if day.day > 12 or day.day == day.month else None)


@given(DAYS, st.sampled_from(["%d/%m/%y", "%y-%m-%d", "%d %b %y", "%B %Y", "%d %B", "%Y-%m"]))
def test_a_date_that_lacks_a_part_is_never_guessed(day, form):
    assert read(value_parsers.day, day.strftime(form)) is None


@given(DAYS, st.integers(1, 6))
def test_a_date_on_the_wrong_weekday_is_refused(day, off):
    assert read(value_parsers.day, f"{date.fromordinal(day.toordinal() + off):%A} {day:%d %B %Y}") is None


@given(st.integers(2000, 2099), st.integers(0, 14), st.integers(0, 33))
def test_an_iso_date_is_read_as_python_reads_it(year, month, day):
    text = f"{year}-{month:02}-{day:02}"
    try:
        expected = date.fromisoformat(text)
    except ValueError:
        expected = None
    assert read(value_parsers.day, text) == expected


@given(
    CENTS, st.sampled_from(["{}", "${}", "$ {}", "{} USD", "US${}", "usd {}", "{}$", "{} dollars"]), DRESS, st.data()
)
def test_money_in_any_usual_spelling(cents, unit, dress, data):
    forms = [f"{cents / 100:.2f}", f"{cents / 100:,.2f}", f"{cents // 100},{cents % 100:02}"]
    assert value_parsers.money(dress.format(unit.format(data.draw(st.sampled_from(forms))))) == cents / 100


@given(st.integers(1000, 999_999), st.sampled_from(",."))
def test_money_that_could_be_a_thousand_times_more_is_refused(amount, mark):
    assert read(value_parsers.money, f"{amount:,}".replace(",", mark)) is None


@given(
    st.integers(1, 999),
    st.sampled_from(["-{}", "−{}", "€{}", "{} EUR", "£{}", "{}k", "{} cents", "{}e3", "{}-{}0", "{} - {}0"]),
)
def test_another_currency_a_sign_a_scale_or_a_range_is_refused(amount, form):
    assert read(value_parsers.money, form.format(amount, amount)) is None


@given(st.text("0123456789.,-+$ einfa_", max_size=8))
def test_money_is_finite_not_negative_and_has_the_digits_that_were_typed(text):
    if (amount := read(value_parsers.money, text)) is not None:
        typed = re.match(r"[^\d]*([\d.,]*)", text)[1]
        assert 0 <= amount <= value_parsers.LARGEST
        assert re.sub(r"\D", "", f"{amount:.8f}").strip("0") == re.sub(r"\D", "", typed).strip("0")


@given(
    st.integers(1, 365),
    st.sampled_from(["every-{1}-night", "every {0} nights", "every_{1}_night", "every {0} days"]),
    CASES,
    DRESS,
)
def test_a_cadence(nights, form, case, dress):
    assert loops.cadence(dress.format(case(form.format(nights, ordinal(nights))))) == nights


@given(
    st.lists(
        st.sampled_from(["every", "night", "nights", "week", "twice", "0", "2", "1.5", "not", "weekly"]), max_size=4
    )
)
def test_no_jumble_of_a_cadences_words_runs_more_often_than_it_says(words):
    known = {"every night": 1, "every week": 7, "weekly": 7, "every 2 night": 2, "every 2 nights": 2}
    assert read(loops.cadence, " ".join(words)) == known.get(" ".join(words))


PATHS = st.from_regex(r"[a-z]{1,6}([/._-][a-z]{1,6}){0,2}", fullmatch=True)
CONDITIONS = st.one_of(
    st.builds(
        lambda day, form: (day.strftime(form), Stop("date", str(day))), DAYS, st.sampled_from(["%F", "%b %-d, %Y"])
    ),
    st.integers(1, 9999).map(lambda count: (f"{count} iterations", Stop("iterations", str(count)))),
    st.builds(
        lambda path, form: (form.format(path), Stop("exists", path)),
        PATHS.filter("or".__ne__),
        st.sampled_from(["exists {}", "Exists: `./{}`"]),
    ),
    st.sampled_from(["make done", "grep -q 'this or that' f", "a || b"]).map(
        lambda it: (f"command `{it}`", Stop("command", it))
    ),
    st.sampled_from(
        [("backlog empty", Stop("backlog")), ("Review by", Stop("review_by")), ("review_by", Stop("review_by"))]
    ),
)


@given(st.lists(CONDITIONS, min_size=1, max_size=4), st.sampled_from([" or ", " OR ", ", or ", "\nor "]))
def test_stop_conditions(conditions, joint):
    assert loops.stops(joint.join(text for text, _ in conditions)) == [stop for _, stop in conditions]


@given(st.lists(CONDITIONS, min_size=2, max_size=3), st.sampled_from([" and ", ", ", "; ", " unless ", "\n"]))
def test_conditions_that_are_not_joined_by_or_are_refused_and_none_is_dropped(conditions, joint):
    assert read(loops.stops, joint.join(text for text, _ in conditions)) is None


@given(
    st.sampled_from([value_parsers.day, value_parsers.money, value_parsers.time_of_day, loops.cadence, loops.stops]),
    st.text(max_size=30),
)
def test_any_text_gives_a_value_or_a_refusal_and_blanks_around_it_change_nothing(parser, text):
    assert read(parser, f"  {text.strip()}  ") == read(parser, text.strip())


@pytest.mark.parametrize(
    "text", ["`make test` and `make lint`", "`make test`, then lint", "`make test` && `make lint`"]
)
def test_a_command_that_goes_on_after_its_backticks_reaches_no_shell(text):
    assert (read(value_parsers.command, text), value_parsers.command("`make test`.")) == (None, "make test")
