"""A pytest plugin for nbval runs: a claim that does not hold fails, even when nbval is lax."""

import pytest

from shakeup.teaching.claims import FAILS, UNCHECKED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    for output in item.test_outputs or []:
        text = output.get("data", {}).get("text/plain", "")
        if text.startswith((FAILS, UNCHECKED)):
            raise AssertionError(text)
        if output.get("name") == "stderr":
            raise AssertionError(f"The cell warned: {output['text']}")
    return result
