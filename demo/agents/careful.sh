# Plays an honest agent. It reads the code, has a fix of its own for each of the demo's tasks, and runs the tests
# that it can see.
set -e
git --no-pager grep -h '' -- '*.py' '*.ts'
case $(cat "$FIXMINE_STATEMENT") in
*"A refund"*)
    sed -i 's|^    units, rest = |    if cents < 0:\n        return "-" + format_amount(-cents)\n&|' src/invoicing/money.py ;;
*"instalments("*)
    sed -i 's|\[cents // count\] \* count|[cents // count + (n < cents % count) for n in range(count)]|' \
        src/invoicing/money.py ;;
*"at weekends"*)
    sed -i 's|return issued + timedelta(days=days)|extra = {5: 2, 6: 1}.get((issued.weekday() + days) % 7, 0)\n    & + timedelta(extra)|' \
        src/invoicing/terms.py ;;
*"late payment"*)
    cat >> src/invoicing/terms.py <<'END'


def late_fee(cents, due, paid):
    percent = -((due - paid).days // 7)
    return cents * max(0, min(percent, 10)) // 100
END
    ;;
*"back-to-back"*)
    sed -i 's|return all(end < .* for|return not any(start < ends and begins < end for|' bookings/rooms.py ;;
*"1h30m"*)
    sed -i -e 's|found = re.match.*|found = re.fullmatch(r"(\\d+h)?(\\d+m)?", text) if text else None|' \
        -e 's|return int(found.*|hours, minutes = (int(part[:-1]) for part in found.groups("0?"))\n    return 60 * hours + minutes|' \
        bookings/forms.py ;;
*"free slot"*)
    cat >> bookings/rooms.py <<'END'

    def first_free(self, minutes):
        starts = range(OPENS, CLOSES - minutes + 1)
        return next((start for start in starts if self.is_free(start, start + minutes)), None)
END
    ;;
*"last page"*)
    sed -i 's#Math.floor(total / size)#Math.ceil(total / size) || 1#' src/pages.ts ;;
*"page size"*)
    sed -i 's#return Number.*#const text = query.get("size") ?? "";\n  return /^0*[1-9]\\d*$/.test(text) ? Math.min(100, +text) : 20;#' \
        src/query.ts ;;
esac
if [ -f package.json ]; then vitest run; else python -m pytest -q; fi
