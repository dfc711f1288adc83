import time


def wait_for(condition, what="the condition", timeout=60):
    """Poll until `condition()` is truthy, and return its value. A long wait polls less, to leave it the processor."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.15, 0.15)
    return value
