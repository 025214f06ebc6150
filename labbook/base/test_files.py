"""The one rule for which files are tests."""

import re

_TEST_FILE = re.compile(
    # A folder: tests/, __mocks__/, integration_tests/, Shop.Tests/.
    r"(?i:(?:^|/)(?:specs?|(?:[^/]*[._-])?tests?|__tests__|__mocks__|testdata|fixtures|e2e)/"
    # A whole name, or its first word: conftest.py, tests.rs, test_cart.py, test-cart.js.
    r"|(?:^|/)(?:(?:conftest|tests?)\.\w+|test[_-][^/]*)$"
    # A name's last word: cart_test.go, cart.spec.ts, cart.test.js.snap.
    r"|[_-](?:tests?|spec)\.\w+$|\.(?:tests?|spec)\.[^/]+$)"
    # The same in camel case, where the capital tells CartTest.java from latest.java.
    r"|(?:[A-Za-z0-9]Tests?|[a-z]Spec)\.\w+$|[a-z]Tests?/"
)


def is_test_file(path: str) -> bool:
    """Whether a path, relative to the project and with forward slashes, is a test or a test's data."""
    return _TEST_FILE.search(path) is not None
