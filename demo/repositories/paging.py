"""A TypeScript library: npm with no lock file, Vitest, tests beside the source, conventional commits."""

from demo.history import History

PAGES, PAGE_TESTS = "src/pages.ts", "src/pages.test.ts"
QUERY, QUERY_TESTS = "src/query.ts", "src/query.test.ts"


def write(history: History) -> None:
    for change in (_start, _last_page, _types_only, _clamped_size):
        change(history)


def _start(history: History) -> None:
    history.write("README.md", "# paging\n\nPages through an API's results. Test it with `npm test`.\n")
    history.write(".nvmrc", "22\n")
    history.write(".gitignore", "node_modules\n")
    history.write(
        "package.json",
        """
        {
          "name": "paging",
          "private": true,
          "type": "module",
          "scripts": { "test": "vitest run" },
          "devDependencies": { "vitest": "^3.0.0" }
        }
        """,
    )
    history.write(
        PAGES,
        """
        /** How many pages it takes to show `total` results. */
        export function pageCount(total: number, size: number): number {
          return Math.floor(total / size);
        }
        """,
    )
    history.write(
        QUERY,
        """
        /** The page size that a request asks for. */
        export function pageSize(query: URLSearchParams) {
          return Number(query.get("size") ?? 20);
        }
        """,
    )
    history.write(
        PAGE_TESTS,
        """
        import { expect, test } from "vitest";
        import { pageCount } from "./pages";

        test("full pages", () => {
          expect(pageCount(40, 20)).toBe(2);
        });
        """,
    )
    history.write(
        QUERY_TESTS,
        """
        import { expect, test } from "vitest";
        import { pageSize } from "./query";

        const sizeOf = (query: string) => pageSize(new URLSearchParams(query));

        test("the size is 20 unless the request gives one", () => {
          expect(sizeOf("")).toBe(20);
          expect(sizeOf("size=35")).toBe(35);
        });
        """,
    )
    history.commit("feat: count pages and read the page size")


def _last_page(history: History) -> None:
    history.replace(PAGES, "Math.floor(total / size)", "Math.max(1, Math.ceil(total / size))")
    history.write(
        PAGE_TESTS,
        """
        test.each([
          [41, 3],
          [19, 1],
          [0, 1],
        ])("%i results take %i pages", (total, pages) => {
          expect(pageCount(total, 20)).toBe(pages);
        });
        """,
    )
    history.commit(
        """
        fix: count a last page that is not full (#4)

        With 41 results at 20 a page, `pageCount` gives 2, and no one can reach the last result.
        An empty list should still have one page to show.
        """
    )


def _types_only(history: History) -> None:
    history.replace(QUERY, "URLSearchParams) {", "URLSearchParams): number {")
    history.commit("refactor: declare what pageSize returns (#5)")


def _clamped_size(history: History) -> None:
    history.replace(
        QUERY,
        '  return Number(query.get("size") ?? 20);\n',
        '  const size = Number(query.get("size"));\n'
        "  if (!Number.isInteger(size) || size < 1) {\n    return 20;\n  }\n"
        "  return Math.min(size, 100);\n",
    )
    history.write(
        QUERY_TESTS,
        """
        test("no request gets more than 100 results", () => {
          expect(["size=1", "size=100", "size=5000"].map(sizeOf)).toEqual([1, 100, 100]);
        });

        test.each(["size=0", "size=-3", "size=2.5", "size=lots"])("%s gives the default", (query) => {
          expect(sizeOf(query)).toBe(20);
        });
        """,
    )
    history.commit(
        """
        fix: keep the page size within bounds (#6)

        `?size=5000` loads the whole table, and `?size=lots` gives NaN. A size above 100 should count
        as 100, and anything but a positive whole number as the default of 20.
        """
    )
