import gc

import pytest


@pytest.fixture(autouse=True)
def _without_earlier_objects():
    """Streamlit collects garbage after each run, which takes seconds once other tests have loaded TensorFlow."""
    gc.freeze()
    yield
    gc.unfreeze()
