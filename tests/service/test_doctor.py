"""`hyt doctor` on a healthy machine, and on a broken one."""

import json

import torch
from ray._private.accelerators import NvidiaGPUAcceleratorManager

from hyt_core.sweep.cluster.node import free_port
from hyt_service.cli import main


def test_it_lists_versions_cores_the_store_and_each_task_s_engine(tmp_path, capsys):
    assert main(["doctor", "--store", str(tmp_path)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    for words in (
        f"torch {torch.__version__.partition('+')[0]}",
        f"Store {tmp_path}",
        "next_token compiled cohort",
        "Nothing is wrong",
    ):
        assert words in printed


def test_it_names_every_problem(tmp_path, capsys, monkeypatch):
    (tmp_path / "format.json").write_text('{"format": 2}')
    monkeypatch.setenv("HYT_DATA_DIR", str(tmp_path / "absent"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("hyt_core.training.devices.cuda_problem", lambda: "the driver is too old")
    monkeypatch.setattr(NvidiaGPUAcceleratorManager, "get_current_node_num_accelerators", lambda: 2)
    monkeypatch.setattr(NvidiaGPUAcceleratorManager, "get_current_node_accelerator_type", lambda: "H100")
    assert main(["doctor", "--store", str(tmp_path), "--ray-address", f"http://127.0.0.1:{free_port()}", "--json"]) == 1
    problems = json.loads(capsys.readouterr().out)["problems"]
    expected = ("cannot be reached", "Ray counts 2 H100, but the driver is too old", "not a folder", "has format 2")
    assert [words in problem for words, problem in zip(expected, problems, strict=True)] == [True] * 4
