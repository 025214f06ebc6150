import pytest

from labbook.base.test_files import is_test_file

TESTS = """
    tests/helpers.py src/test/java/Cart.java spec/cart.rb Tests/Cart.swift web/__tests__/cart.js
    web/__mocks__/fs.js pkg/testdata/in.json fixtures/users.yml e2e/login.ts integration_tests/cart.py
    Shop.Tests/Cart.cs app/src/androidTest/Cart.kt test_cart.py src/test-cart.js conftest.py shop/tests.py
    test.js cart_test.go cart_spec.rb cart.spec.ts cart.test.tsx cart.test.js.snap CartTest.java
    CartTests.cs APITest.php CartSpec.scala
"""
OTHERS = """
    inspect.py src/inspect/cart.py setup/inspect.py special/cart.py specs.py spec.py respec.rb latest.py
    latest/cart.py contest.go contests/cart.go attest.rs testament.py testing.py Latest.java Testimony.java
    pytest.ini src/_pytest/main.py openapi-spec/cart.py labbook.spec test_site/cart.py cart.py
"""


@pytest.mark.parametrize("path", TESTS.split())
def test_a_test_file_is_known_by_its_name_or_folder(path):
    assert is_test_file(path)


@pytest.mark.parametrize("path", OTHERS.split())
def test_test_or_spec_inside_another_word_makes_no_test(path):
    assert not is_test_file(path)
