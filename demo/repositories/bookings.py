"""A service: requirements.txt, unittest, squashed pull requests, a release branch and a bot."""

from demo.history import History

ROOMS, FORMS = "bookings/rooms.py", "bookings/forms.py"
ROOM_TESTS, FORM_TESTS = "tests/test_rooms.py", "tests/test_forms.py"


def write(history: History) -> None:
    for change in (_start, _back_to_back, _bot, _reverted, _durations, _free_slot):
        change(history)


def _start(history: History) -> None:
    history.write("README.md", "# bookings\n\nBooks meeting rooms. Test it with `python -m unittest`.\n")
    history.write(".python-version", "3.12\n")
    history.write("requirements.txt", "sortedcontainers==2.3.0\n")
    history.write("bookings/__init__.py", '"""Books meeting rooms."""\n')
    history.write("tests/__init__.py", "")
    history.write(
        ROOMS,
        '''
        """One day in a room. Times are minutes since midnight."""

        from sortedcontainers import SortedList

        OPENS, CLOSES = 8 * 60, 18 * 60


        class Room:
            def __init__(self):
                self.bookings = SortedList()

            def is_free(self, start, end):
                return all(end < begins or start > ends for begins, ends in self.bookings)

            def book(self, start, end):
                """Take the room if it is open and free, and say whether it was."""
                if not OPENS <= start < end <= CLOSES or not self.is_free(start, end):
                    return False
                self.bookings.add((start, end))
                return True
        ''',
    )
    history.write(
        FORMS,
        '''
        """Read what people type into the booking form."""

        import re


        def parse_duration(text):
            """Minutes, from text such as "45m" or "2h". None if the text is not a duration."""
            found = re.match(r"(\\d+)([hm])", text)
            if not found:
                return None
            return int(found[1]) * (60 if found[2] == "h" else 1)


        def clean_title(text):
            """A meeting's title as the screen at the door shows it."""
            return " ".join(text.split())
        ''',
    )
    history.write(
        ROOM_TESTS,
        """
        import unittest

        from bookings.rooms import Room


        def room_with(*bookings):
            room = Room()
            for start, end in bookings:
                assert room.book(start, end)
            return room


        class BookingTest(unittest.TestCase):
            def test_overlaps_are_refused(self):
                for start, end in [(540, 601), (659, 720), (610, 620), (540, 720), (600, 660)]:
                    with self.subTest(start=start, end=end):
                        self.assertFalse(room_with((600, 660)).book(start, end))

            def test_opening_hours(self):
                self.assertFalse(Room().book(420, 500))
                self.assertTrue(Room().book(480, 1080))
        """,
    )
    history.write(
        FORM_TESTS,
        """
        import unittest

        from bookings.forms import clean_title, parse_duration


        class FormTest(unittest.TestCase):
            def test_one_unit(self):
                self.assertEqual(parse_duration("45m"), 45)
                self.assertEqual(parse_duration("2h"), 120)

            def test_not_a_duration(self):
                self.assertIsNone(parse_duration("soon"))
                self.assertIsNone(parse_duration(""))

            def test_title(self):
                self.assertEqual(clean_title(" Weekly  review "), "Weekly review")
        """,
    )
    history.commit("Start the booking service")


def _back_to_back(history: History) -> None:
    """The fix is picked onto a release branch, which is later merged back."""
    history.git("branch", "release-1.0")
    history.replace(ROOMS, "end < begins or start > ends", "end <= begins or start >= ends")
    history.write(
        ROOM_TESTS,
        """
        class BackToBackTest(unittest.TestCase):
            def test_starting_as_another_ends(self):
                self.assertTrue(room_with((600, 660)).book(660, 720))

            def test_ending_as_another_starts(self):
                self.assertTrue(room_with((600, 660)).book(540, 600))

            def test_one_clash_among_several(self):
                self.assertFalse(room_with((540, 600), (660, 720)).book(600, 661))
        """,
    )
    fix = history.commit(
        """
        fix: allow back-to-back meetings (#12)

        With a room booked from 10:00 to 11:00, nobody can book it from 11:00, or
        until 10:00, so people type 11:01. `Room.book` should accept a meeting
        that only touches another, and still refuse any that shares a minute.
        """
    )
    history.git("switch", "--quiet", "release-1.0")
    history.git("cherry-pick", "-x", fix)
    history.git("switch", "--quiet", "main")
    history.merge("release-1.0", "Merge branch 'release-1.0'")


def _bot(history: History) -> None:
    history.replace("requirements.txt", "2.3.0", "2.4.0")
    history.commit("Bump sortedcontainers from 2.3.0 to 2.4.0 (#13)", author="dependabot[bot]")


def _reverted(history: History) -> None:
    history.replace(FORMS, '" ".join(text.split())', '" ".join(text.split())[:20]')
    history.write(
        FORM_TESTS,
        """
        class LongTitleTest(unittest.TestCase):
            def test_cut_to_fit(self):
                self.assertEqual(clean_title("Quarterly planning session"), "Quarterly planning s")
        """,
    )
    fix = history.commit("fix: cut titles that overflow the door screen (#15)\n\nIt shows 20 characters.")
    history.git("revert", "--no-edit", fix)


def _durations(history: History) -> None:
    history.replace(
        FORMS, r're.match(r"(\d+)([hm])", text)', r're.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?", text)'
    )
    history.replace(FORMS, "if not found:", "if not text or not found:")
    history.replace(
        FORMS,
        'int(found[1]) * (60 if found[2] == "h" else 1)',
        "int(found[1] or 0) * 60 + int(found[2] or 0)",
    )
    history.write(
        FORM_TESTS,
        """
        class MixedDurationTest(unittest.TestCase):
            def test_hours_and_minutes(self):
                self.assertEqual(parse_duration("1h30m"), 90)
                self.assertEqual(parse_duration("10h5m"), 605)

            def test_trailing_text(self):
                self.assertIsNone(parse_duration("1h30"))
                self.assertIsNone(parse_duration("2months"))
        """,
    )
    history.commit(
        """
        fix: "1h30m" books a room for one hour (#18)

        `parse_duration` ignores everything after the first unit. Hours followed
        by minutes should be added up. Text with anything else left over, such as
        "1h30" or "2months", is not a duration and should give None.
        """
    )


def _free_slot(history: History) -> None:
    history.replace(
        ROOMS,
        "        return True\n",
        '''        return True

    def first_free(self, minutes):
        """The earliest start for a meeting of this length, or None if the day has no such gap."""
        start = OPENS
        for begins, ends in self.bookings:
            if begins - start >= minutes:
                return start
            start = ends
        return start if start + minutes <= CLOSES else None
''',
    )
    history.write(
        ROOM_TESTS,
        """
        class FirstFreeTest(unittest.TestCase):
            def test_empty_room(self):
                self.assertEqual(Room().first_free(30), 480)

            def test_gap_that_just_fits(self):
                self.assertEqual(room_with((480, 540), (570, 600), (700, 720)).first_free(30), 540)

            def test_short_gaps_are_passed_over(self):
                self.assertEqual(room_with((570, 600), (480, 540)).first_free(31), 600)

            def test_until_closing(self):
                self.assertEqual(room_with((480, 1020)).first_free(60), 1020)
                self.assertIsNone(room_with((480, 1020)).first_free(61))
        """,
    )
    history.commit(
        """
        feat: suggest the first free slot (#21)

        People try one time after another until a booking goes through.
        `Room.first_free(minutes)` should give the earliest time at which a
        meeting of that length could be booked, within opening hours, or None if
        there is no such time that day.
        """
    )
