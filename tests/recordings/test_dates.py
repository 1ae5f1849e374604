import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sensorgate.contracts.errors import UserError

BERLIN = ZoneInfo("Europe/Berlin")
MOMENT = datetime(2026, 3, 17, 22, 15, tzinfo=UTC).timestamp()


@pytest.fixture
def times(read):
    """The time of each cell, in the file's order."""

    def times(*cells, header="time", **options):
        rows = read(
            f"{header};node;n\n" + "".join(f"{cell};a;{at}\n" for at, cell in enumerate(cells)),
            **options,
        )
        return [time for time, _, _ in sorted(rows, key=lambda row: row[2]["n"])]

    return times


@pytest.mark.parametrize(
    "written",
    [
        *[
            "2026-03-17T22:15:00Z",
            "2026-03-17 22:15",
            "2026-03-18T03:45:00+05:30",
            "2026-03-17 23:15:00 +0100",
        ],
        *[
            "2026-03-17 22:15:00 UTC",
            "2026-03-17 22:15:00.000000000 +0000 UTC",
            "2026-03-17t22:15:00z",
        ],
        *[
            "2026/3/17 22:15",
            "2026/3/17 22:15:0",
            "2026.03.17 22:15:00",
            "17.03.2026 22:15",
            "17.3.2026, 22.15.00",
            "17-03-2026 22:15",
        ],
        *[
            "17/03/26 22:15",
            "3/17/2026 10:15:00 PM",
            "3/17/26, 10:15 p.m.",
            "3/17/2026 10:15\u202fPM",
        ],
        *[
            "17 Mar 2026 22:15",
            "17-MAR-26 22:15:00",
            "17th March 2026 22:15",
            "March 17, 2026 at 10:15PM",
        ],
        *[
            "Tue, 17 Mar 2026 22:15:00 GMT",
            "Tue Mar 17 22:15:00 2026",
            "Tue Mar 17 22:15:00 UTC 2026",
        ],
        *[
            "Tue Mar 17 2026 23:15:00 GMT+0100 (Central European Standard Time)",
            "2026-03-17_22:15:00",
        ],
        *["20260317T221500Z", "20260317221500", "202603172215", "20260317 22:15"],
        *["1773785700", "1773785700,0", "1773785700000", "1773785700000000", "1773785700000000000"],
    ],
)
def test_spellings(times, written):
    assert times(written) == [MOMENT]


@pytest.mark.parametrize(
    "written", ["17 March 22:15", "Mar 2026 22:15", "Tue 22:15", "31 Feb 2026"]
)
def test_a_missing_part_is_not_guessed(times, written):
    with pytest.raises(UserError, match=r"line 3: .* is not a date and time"):
        times("2026-03-17 22:00", written)


def test_noon_midnight_and_bare_dates(times):
    midnight = MOMENT - 22.25 * 3600
    found = times("3/17/2026 12:00 AM", "3/17/2026 12:00 PM", "3/17/2026", "3/17/2026 24:00")
    assert found == [midnight, midnight + 43200, midnight, midnight + 86400]


def test_day_and_month_are_settled_by_any_row_or_else_asked_for(times):
    cells = ["03/04/2026 10:00", "04/04/2026 10:00"]
    question = (
        r"line 2: the day and month are ambiguous: '03/04/2026' "
        r"could be 3 April 2026 \(--dates dmy\) or 4 March"
    )
    with pytest.raises(UserError, match=question):
        times(*cells)
    april, march = (datetime(2026, *day, 10, tzinfo=UTC).timestamp() for day in ((4, 3), (3, 4)))
    assert (
        times(*cells, dates="dmy")[0]
        == times(*cells, *cells[1:] * 2100, "13/04/2026 10:00")[0]
        == april
    )
    assert times(*cells, dates="mdy")[0] == times(*cells, "04/13/2026 10:00")[0] == march
    assert times("03.04.2026 10:00")[0] == april
    with pytest.raises(UserError, match="line 3: '04/13/2026' is no date in the order dmy"):
        times("13/04/2026 10:00", "04/13/2026 10:00")


def test_two_digit_years_may_come_first(times):
    assert times("26/03/17 22:15", "26/03/18 22:15", "26/03/19 22:15")[0] == MOMENT
    with pytest.raises(UserError, match="--dates ymd"):
        times("26-03-17 22:15")


def test_zones(times, read):
    assert (
        times("2026-03-17 23:15", "2026-03-17 23:15 CET", "2026-03-17 22:15Z", timezone=BERLIN)
        == [MOMENT] * 3
    )
    assert times("2026-03-17 17:15", header="Date Time, GMT-05:00") == [MOMENT]
    assert "UTC" not in read.remarks
    times("2026-03-17 22:15")
    assert "taken as UTC" in read.remarks
    with pytest.raises(UserError, match=r"in the zone CST.*--timezone"):
        times("2026-03-17 23:15 CST")
    with pytest.raises(UserError, match=r"does not exist in Europe/Berlin.*--timezone \+01:00"):
        times("2026-03-29 02:30", timezone=BERLIN)


@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_comes_twice_is_told_apart_by_the_order_of_the_rows(
    times, minutes, direction
):
    start = datetime(2026, 10, 24, 22, tzinfo=UTC)
    moments = [start + timedelta(minutes=at) for at in range(0, 360, minutes)][::direction]
    cells = [f"{moment.astimezone(BERLIN):%Y-%m-%d %H:%M}" for moment in moments]
    assert times(*cells, timezone=BERLIN) == [moment.timestamp() for moment in moments]


def test_other_forms_need_a_format(times):
    with pytest.raises(
        UserError, match=r"line 2: '46098,92708' is not a date and time; give --time-format excel"
    ):
        times("46098,92708")
    assert times("46098,92708", time_format="excel") == [MOMENT]
    assert times("0", "1.5", time_format="seconds") == [0, 1.5]
    assert times("2026 076 2215", time_format="%Y %j %H%M") == [MOMENT]
    with pytest.raises(UserError, match="does not fit --time-format"):
        times("2026-03-17", time_format="%Y%Y")


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%y %H:%M:%S",
        "%b %d, %Y %X",
        "%Y%m%d%H%M%S",
        "%c",
    ],
)
def test_any_moment_reads_back(times, pattern):
    rng = random.Random(pattern)
    seconds = [rng.randrange(1_500_000_000, 1_800_000_000) for _ in range(200)]
    assert (
        times(*(datetime.fromtimestamp(each, UTC).strftime(pattern) for each in seconds)) == seconds
    )
