"""The CUDA paths without a GPU: onnxruntime's CPU provider stands in, and is watched."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import OrtValue
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from atlas_core.errors import AtlasError
from atlas_policy.graph import Graph
from atlas_policy.lbm.model import SHIPPED_FILE, LbmGraph
from atlas_policy.library import SHIPPED
from atlas_stack.lbm import live_lbm
from atlas_stack.lockstep import LocalBus
from atlas_stack.options import Options
from atlas_stack.stack import Stack

WALK, CUDA = SHIPPED / "walk.onnx", "CUDAExecutionProvider"
OUT_OF_MEMORY = (
    f"cuda_call.cc:129 onnxruntime::CudaCall({'const char*, ' * 40}) "
    "CUDA failure 2: out of memory ; GPU=0 ; expr=cudaMalloc((void**)&p, size);"
)


@pytest.fixture
def gpu(monkeypatch):
    """Notes what is loaded, and the thread of each run of a CUDA graph."""
    seen = SimpleNamespace(loaded=[], threads=[])

    class Session(onnxruntime.InferenceSession):
        def __init__(self, model, options, providers, settings, **rest):
            seen.loaded.append("session")
            super().__init__(model, options, ["CPUExecutionProvider"], **rest)
            self.get_providers = lambda: providers

        def run_with_iobinding(self, binding):
            seen.threads.append(threading.current_thread())
            super().run_with_iobinding(binding)

    def preload():
        seen.loaded.append("libraries")
        print("Failed to load libcufft.so")

    on_cpu = SimpleNamespace(
        ortvalue_from_numpy=lambda values, _: OrtValue.ortvalue_from_numpy(values),
        ortvalue_from_shape_and_type=lambda *given: OrtValue.ortvalue_from_shape_and_type(
            *given[:2]
        ),
    )
    monkeypatch.setattr("atlas_policy.lbm.model.OrtValue", on_cpu)
    monkeypatch.setattr(
        onnxruntime, "get_available_providers", lambda: [CUDA, "CPUExecutionProvider"]
    )
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload)
    return seen


def run_out_of_memory(*_, **__):
    raise Fail(OUT_OF_MEMORY)


def test_the_live_lbm_is_captured_on_the_thread_that_runs_it_which_gives_way(gpu, monkeypatch):
    monkeypatch.setattr("atlas_stack.lbm.LbmNode", lambda *given: (given[0], given[-1]))
    stack = Stack(Options("test_stand", provider="cuda"))
    lbm, submit = live_lbm(stack, "shipped", LocalBus())
    assert len(gpu.threads) >= 3, "the capture must be over before any policy runs"

    priorities = []  # the process becomes real-time only now
    monkeypatch.setattr(os, "sched_getscheduler", lambda _: os.SCHED_FIFO)
    monkeypatch.setattr(os, "sched_setparam", lambda _, to: priorities.append(to.sched_priority))
    assert np.isfinite(submit(lbm._graph).result()).all()
    assert len(set(gpu.threads)) == 1
    assert threading.current_thread() not in gpu.threads
    assert priorities == [1]


def test_a_cuda_graph_refuses_another_thread(gpu):
    graph = LbmGraph(SHIPPED_FILE, "cuda")
    with ThreadPoolExecutor(1) as other, pytest.raises(AtlasError, match="thread that loaded it"):
        other.submit(graph).result()
    assert set(gpu.threads) == {threading.current_thread()}


def test_pips_libraries_load_first_and_leave_standard_output_alone(gpu, capsys):
    Graph(WALK, "cpu")
    Graph(WALK, "cuda")
    assert gpu.loaded == ["session", "libraries", "session"]
    assert capsys.readouterr() == ("", "Failed to load libcufft.so\n")


def test_cuda_is_refused_loudly_where_it_falls_back_or_is_absent(gpu, monkeypatch):
    fell_back = SimpleNamespace(get_providers=lambda: ["CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *_, **__: fell_back)
    with pytest.raises(AtlasError, match="did not load"):
        Graph(WALK, "cuda")
    monkeypatch.setattr(onnxruntime, "get_available_providers", fell_back.get_providers)
    with pytest.raises(AtlasError, match=r"has none.*onnxruntime-gpu"):
        Graph(WALK, "cuda")


@pytest.mark.parametrize(
    "failing",
    ["onnxruntime.InferenceSession", "atlas_policy.lbm.model.OrtValue.ortvalue_from_numpy"],
)
def test_a_full_gpu_is_not_blamed_on_the_file(gpu, monkeypatch, failing):
    monkeypatch.setattr(failing, run_out_of_memory)
    with pytest.raises(AtlasError, match=r"on cuda: CUDA failure 2: out of memory$"):
        LbmGraph(SHIPPED_FILE, "cuda")


def test_a_file_that_is_too_new_is_not_called_invalid():
    model = onnx.load(WALK)
    model.ir_version = 99
    with pytest.raises(AtlasError, match=r"cannot load it on cpu.*IR version: 99"):
        Graph(WALK, "cpu", model.SerializeToString())
