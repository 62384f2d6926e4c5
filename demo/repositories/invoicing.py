"""A library: pyproject.toml, pytest, a changelog, and pull requests that land as merge commits."""

from demo.history import History

MONEY, TERMS = "src/invoicing/money.py", "src/invoicing/terms.py"
MONEY_TESTS, TERMS_TESTS = "tests/test_money.py", "tests/test_terms.py"


def write(history: History) -> None:
    for change in (_start, _credit_notes, _readme, _instalments, _refactor, _weekends, _currency, _late_fees):
        change(history)


def _log(history: History, section: str, entry: str) -> None:
    history.replace("CHANGELOG.md", f"### {section}\n\n", f"### {section}\n\n- {entry}\n")


def _start(history: History) -> None:
    history.write(
        "pyproject.toml",
        """
        [build-system]
        requires = ["flit_core>=3.9,<4"]
        build-backend = "flit_core.buildapi"

        [project]
        name = "invoicing"
        version = "1.2.0"
        description = "Amounts and payment terms for invoices"
        requires-python = ">=3.12"

        [project.optional-dependencies]
        test = ["pytest>=8"]
        """,
    )
    history.write("README.md", "# invoicing\n\nAmounts and payment terms for invoices.\n")
    history.write(
        "CHANGELOG.md",
        """
        # Changelog

        ## Unreleased

        ### Added

        - Payment terms.

        ### Fixed

        - Thousands are separated by commas.
        """,
    )
    history.write("src/invoicing/__init__.py", '"""Amounts and payment terms for invoices."""\n')
    history.write(
        MONEY,
        '''
        """Amounts are whole numbers of cents."""


        def format_amount(cents):
            """The amount as it is printed on an invoice."""
            units, rest = divmod(cents, 100)
            return f"${units:,}.{rest:02}"


        def instalments(cents, count):
            """Divide an amount into `count` payments."""
            return [cents // count] * count


        def total(lines):
            """The sum of (quantity, unit price) pairs."""
            amount = 0
            for quantity, price in lines:
                amount += quantity * price
            return amount
        ''',
    )
    history.write(
        TERMS,
        '''
        """When an invoice must be paid."""

        from datetime import timedelta


        def due_date(issued, days=30):
            """The last day on which payment is on time."""
            return issued + timedelta(days=days)
        ''',
    )
    history.write(
        MONEY_TESTS,
        """
        import pytest

        from invoicing import money


        @pytest.mark.parametrize(("cents", "text"), [(0, "$0.00"), (1, "$0.01"), (123456, "$1,234.56")])
        def test_format_amount(cents, text):
            assert money.format_amount(cents) == text


        def test_equal_instalments():
            assert money.instalments(900, 3) == [300, 300, 300]


        def test_total():
            assert money.total([(2, 150), (1, 99)]) == 399
        """,
    )
    history.write(
        TERMS_TESTS,
        """
        from datetime import date

        import pytest

        from invoicing import terms


        def test_due_in_thirty_days_by_default():
            assert terms.due_date(date(2025, 1, 6)) == date(2025, 2, 5)


        @pytest.mark.parametrize(("days", "day"), [(0, 6), (4, 10), (14, 20)])
        def test_other_terms(days, day):
            assert terms.due_date(date(2025, 1, 6), days) == date(2025, 1, day)
        """,
    )
    history.commit("Move amounts and payment terms into a library")
    history.git("tag", "v1.2.0")


def _credit_notes(history: History) -> None:
    history.replace(
        MONEY,
        '    units, rest = divmod(cents, 100)\n    return f"$',
        '    sign = "-" if cents < 0 else ""\n    units, rest = divmod(abs(cents), 100)\n    return f"{sign}$',
    )
    history.write(
        MONEY_TESTS,
        """
        @pytest.mark.parametrize(("cents", "text"), [(-1, "-$0.01"), (-150, "-$1.50"), (-200000, "-$2,000.00")])
        def test_negative_amounts(cents, text):
            assert money.format_amount(cents) == text
        """,
    )
    _log(history, "Fixed", "Negative amounts are printed with the right value.")
    history.pull_request(
        41,
        "credit-notes",
        """
        Fix the amounts printed on credit notes

        A refund of 150 cents is printed by `format_amount` as "$-2.50", which is
        not the amount refunded. It should read "-$1.50", with the minus sign
        ahead of the currency symbol. Zero has no sign.
        """,
    )


def _readme(history: History) -> None:
    history.write("README.md", "Every amount is a whole number of cents. Run the tests with `pytest`.\n")
    history.pull_request(42, "readme", "Say in the README that amounts are cents")


def _instalments(history: History) -> None:
    history.replace(
        MONEY,
        "    return [cents // count] * count\n",
        "    share, left_over = divmod(cents, count)\n"
        "    return [share + 1] * left_over + [share] * (count - left_over)\n",
    )
    history.write(
        MONEY_TESTS,
        """
        @pytest.mark.parametrize(
            ("cents", "count", "payments"),
            [(1000, 3, [334, 333, 333]), (1003, 4, [251, 251, 251, 250]), (2, 3, [1, 1, 0])],
        )
        def test_uneven_instalments(cents, count, payments):
            assert money.instalments(cents, count) == payments
        """,
    )
    _log(history, "Fixed", "Instalments always add up to the amount invoiced.")
    history.pull_request(
        44,
        "lost-cents",
        """
        Fix instalments that lose cents

        `instalments(1000, 3)` gives three payments of 333, so the invoice stays
        open with one cent owing. The payments must add up to the amount, differ
        by at most one cent, and have the larger ones first.
        """,
    )


def _refactor(history: History) -> None:
    history.replace(
        MONEY,
        "    amount = 0\n    for quantity, price in lines:\n        amount += quantity * price\n    return amount\n",
        "    return sum(quantity * price for quantity, price in lines)\n",
    )
    history.write(MONEY_TESTS, "def test_total_of_nothing():\n    assert money.total([]) == 0\n")
    history.pull_request(
        45,
        "simpler-total",
        "Refactor the invoice total\n\nThe loop was longer than it needed to be. Totals are the same as before.",
    )


def _weekends(history: History) -> None:
    history.replace(
        TERMS,
        "    return issued + timedelta(days=days)\n",
        "    due = issued + timedelta(days=days)\n"
        "    if due.weekday() >= 5:\n"
        "        due += timedelta(days=7 - due.weekday())\n"
        "    return due\n",
    )
    history.write(
        TERMS_TESTS,
        """
        @pytest.mark.parametrize("days", [5, 6, 7])
        def test_never_due_at_a_weekend(days):
            assert terms.due_date(date(2025, 1, 6), days) == date(2025, 1, 13)
        """,
    )
    _log(history, "Fixed", "An invoice is never due on a Saturday or a Sunday.")
    history.pull_request(
        47,
        "weekend-due-dates",
        """
        Fix invoices that fall due at a weekend

        Banks settle nothing at weekends, so customers who pay on the last day get
        a reminder. When the term ends on a Saturday or a Sunday, `due_date`
        should give the following Monday. Other days stay as they are.
        """,
    )


def _currency(history: History) -> None:
    history.replace(MONEY, "def format_amount(cents):", 'def format_amount(cents, symbol="$"):')
    history.replace(MONEY, "{sign}$", "{sign}{symbol}")
    history.pull_request(48, "currency-symbol", "Let callers choose the currency symbol")


def _late_fees(history: History) -> None:
    history.write(
        TERMS,
        '''
        def late_fee(cents, due, paid):
            """The fee, in cents, for an amount that was due on one date and paid on another."""
            days_late = (paid - due).days
            if days_late <= 0:
                return 0
            weeks_begun = (days_late + 6) // 7
            return cents * min(weeks_begun, 10) // 100
        ''',
    )
    history.replace(TERMS_TESTS, "import date\n", "import date, timedelta\n")
    history.write(
        TERMS_TESTS,
        """
        @pytest.mark.parametrize(
            ("days_late", "fee"), [(-20, 0), (0, 0), (1, 200), (7, 200), (8, 401), (70, 2005), (200, 2005)]
        )
        def test_late_fee(days_late, fee):
            due = date(2025, 1, 6)
            assert terms.late_fee(20055, due, due + timedelta(days=days_late)) == fee
        """,
    )
    _log(history, "Added", "`terms.late_fee` works out the fee for a late payment.")
    history.pull_request(
        50,
        "late-fees",
        """
        Add fees for late payment

        Accounts work these out in a spreadsheet today. `terms.late_fee(cents, due,
        paid)` should give the fee in cents: 1% of the amount for each week or part
        of a week after the due date, up to 10%, with the result rounded down.
        Paying on or before the due date costs nothing.
        """,
    )
