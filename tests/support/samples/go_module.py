"""A Go module with one fix, its own converter to JUnit XML, and a dependency that a proxy on loopback serves."""

import base64
import functools
import hashlib
import threading
import zipfile
from contextlib import contextmanager
from http.server import HTTPServer, SimpleHTTPRequestHandler

_MONEY = {"go.mod": "module example.com/money\n", "money.go": "package money\n\nconst Zero = 0\n"}
_RELEASE = {f"example.com/money@v1.0.0/{name}": text for name, text in _MONEY.items()}


def _checksum(files):
    listing = "".join(
        f"{hashlib.sha256(files[name].encode()).hexdigest()}  {name}\n" for name in sorted(files)
    )
    return "h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode()


@contextmanager
def proxy(folder):
    """The URL of a module proxy that holds the dependency."""
    versions = folder / "example.com/money/@v"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text(_MONEY["go.mod"])
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        for name, text in _RELEASE.items():
            archive.writestr(name, text)
    with HTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


CONFIG = {
    "conda": ["go-nocgo"],
    "install": 'go mod download && go build -o "$DEPENDENCIES/bin/junit" ./tools/junit',
    "test": "sh run-tests.sh",
    "junit": "report.xml",
    # Optimising and vetting Go's own library would be most of the test.
    "variables": {"GOFLAGS": "-vet=off '-gcflags=all=-N -l -dwarf=false'"},
}

_CONVERTER = """
    package main

    import (
        "encoding/json"
        "fmt"
        "os"
    )

    func main() {
        inner := map[string]string{"pass": "", "fail": "<failure/>", "skip": "<skipped/>"}
        fmt.Println("<testsuite>")
        for events := json.NewDecoder(os.Stdin); events.More(); {
            var event struct{ Action, Package, Test string }
            if events.Decode(&event) != nil {
                os.Exit(1)
            }
            if text, ended := inner[event.Action]; ended && event.Test != "" {
                fmt.Printf("<testcase classname=%q name=%q>%s</testcase>", event.Package, event.Test, text)
            }
        }
        fmt.Println("</testsuite>")
    }
"""
_CART = """
    package cart

    import "example.com/money"

    // Total is the sum of the prices.
    func Total(prices []int) int {
        total := money.Zero
        for place := 1; place < len(prices); place++ {
            total += prices[place]
        }
        return total
    }

    // Empty says whether there is nothing to pay for.
    func Empty(prices []int) bool {
        return len(prices) == 0
    }
"""
_COUNT = """
    // Count is the number of prices.
    func Count(prices []int) int {
        return len(prices)
    }
"""
_OLD_TESTS = """
    package cart

    import "testing"

    func TestNothing(t *testing.T) {
        if Total(nil) != 0 {
            t.Fail()
        }
    }
"""
_NEW_TESTS = """
    func TestFirstPrice(t *testing.T) {
        if Total([]int{2, 3}) != 5 {
            t.Fail()
        }
    }

    func TestCount(t *testing.T) {
        if Count([]int{2, 3}) != 2 {
            t.Fail()
        }
    }
"""

BASE = {
    "go.mod": "module example.com/shop\n\ngo 1.21\n\nrequire example.com/money v1.0.0\n",
    "go.sum": f"example.com/money v1.0.0 {_checksum(_RELEASE)}\n"
    f"example.com/money v1.0.0/go.mod {_checksum({'go.mod': _MONEY['go.mod']})}\n",
    "run-tests.sh": "go test -json ./... | junit > report.xml\n",
    "tools/junit/main.go": _CONVERTER,
    "shop.go": 'package shop\n\nconst Name = "shop"\n',
    "shop_test.go": """
        package shop

        import "testing"

        func TestName(t *testing.T) {
            t.Run("short", func(t *testing.T) {
                if len(Name) > 8 {
                    t.Fail()
                }
            })
        }
    """,
    "cart/cart.go": _CART,
    "cart/cart_test.go": _OLD_TESTS,
}
FIX = {
    "cart/cart.go": _CART.replace("place := 1", "place := 0") + _COUNT,
    "cart/cart_test.go": _OLD_TESTS + _NEW_TESTS,
}
MESSAGE = (
    "Count the first price in a total\n\nTotal leaves the first price out. Count gives the number of prices."
)
