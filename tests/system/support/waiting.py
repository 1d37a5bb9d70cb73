"""Waiting on a condition instead of sleeping.

    wait_until(lambda: archive.value("SELECT count(*) FROM outbox") == 0, "an empty outbox")
"""

import time

# Long, because a sanitizer build on a busy machine is slow. A passing test never reaches it.
TIMEOUT_SECONDS = 60


def wait_until(condition, description="the condition", timeout=TIMEOUT_SECONDS):
    """Returns the first true value of condition(), or fails the test."""
    deadline = time.monotonic() + timeout
    delay = 0.002
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {description}"
        time.sleep(delay)
        delay = min(delay * 1.5, 0.05)
    return result
