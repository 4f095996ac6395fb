"""Says which error a call must raise."""

from contextlib import contextmanager


@contextmanager
def raises(kind, text):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} with '{text}'")
