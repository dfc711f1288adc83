import time


def wait_for(condition, what="the condition", timeout=60):
    """Poll until `condition()` is truthy, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
