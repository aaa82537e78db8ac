"""The pool that evaluation and collection share."""

import signal

import pytest

from atlas_core.errors import AtlasError
from atlas_core.workers import worker_pool


def test_a_killed_worker_is_reported_in_one_line():
    with pytest.raises(AtlasError, match="was killed"), worker_pool(1) as pool:
        pool.submit(signal.raise_signal, signal.SIGKILL).result()


def test_a_worker_leaves_ctrl_c_to_its_parent():
    with worker_pool(1) as pool:
        assert pool.submit(signal.getsignal, signal.SIGINT).result() == signal.SIG_IGN
