import dask
import pytest


@pytest.fixture
def local_dask():
    with dask.config.set(scheduler="synchronous"):
        yield
