"""The Tune trainable: trains a group of cells and hands the results back. It touches no file of the store's."""

import os
import socket
import sys
import threading
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune

from hyt_core.models.kind import Activity, Preparation, Runtime
from hyt_core.sweep.cluster.attempt import attempt, warm_up
from hyt_core.sweep.cluster.inputs import fetched
from hyt_core.sweep.cluster.user_process import UserProcess
from hyt_core.sweep.cluster.work_item import News, Outcome, WorkItem
from hyt_core.training.checkpoints import Checkpoint
from hyt_core.training.monitor import Monitor, Positions
from hyt_core.training.result import Result


class Worker(tune.Trainable):  # type: ignore[misc]
    def setup(self, config: dict[str, Any]) -> None:
        os.environ.update(config["item"].environment)
        if not config["item"].worker.gpus:  # Ray leaves the cards visible, and torch's Adam would open a context on one
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        workplace = config["item"].worker.workplace
        if workplace:
            sys.path[:0] = [folder for folder in workplace.import_path if folder not in sys.path]
            with suppress(OSError):  # this node may not have it
                os.chdir(workplace.folder)
        self._trainer = futures.ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._is_urgent = threading.Event()
        first = config["item"].cells[0]
        self._user_process = UserProcess(first) if config["item"].worker.code else None
        if self._user_process is None:
            warm_up(first)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        """Train in a thread, and return when that has ended or has news."""
        if "item" in self.config:
            with suppress(OSError):
                Path(self.logdir).rmdir()  # Tune would leave one on this node for every trial
            self._news = self._told = News()
            self._outcome = self._trainer.submit(self._train, self.config.pop("item"))
            self._outcome.add_done_callback(lambda _: self._is_urgent.set())
        while True:
            self._is_urgent.wait(0 if self._outcome.done() else 1)
            self._is_urgent.clear()
            has_ended = self._outcome.done()
            with self._lock:
                news = self._news
                self._news = replace(news, checkpoint=None)
            if has_ended and not news.checkpoint:  # if it has failed, its last checkpoint is still of use
                return {"done": True, "outcome": self._outcome.result()}
            if news != self._told:
                self._told = replace(news, checkpoint=None)
                return {"done": False, "news": news}

    def _show(self, activity: Activity | None) -> None:
        with self._lock:
            self._news = replace(self._news, activity=activity)
        if isinstance(activity, Preparation):  # before a short timeout runs out
            self._is_urgent.set()

    def _hear(self, sent: Positions | Checkpoint) -> None:
        """Keep only the latest of each, so that training never waits for the scheduler."""
        with self._lock:
            if isinstance(sent, Checkpoint):
                self._news = replace(self._news, checkpoint=sent)
                self._is_urgent.set()
            else:
                self._news = replace(self._news, positions=sent)

    def _train(self, item: WorkItem) -> Outcome:
        """Train a work item. An exception becomes failed rows; only a process' death leads to another attempt."""
        device = "cuda" if item.worker.gpus else "cpu"
        runtime = Runtime(
            device=device,
            threads=max(int(item.worker.cpus), 1),
            gpu_share=item.worker.gpus,
            factory_source=item.source and fetched(item.source, self._show)[0],
            show=self._show,
            monitor=Monitor(self._hear, item.checkpoint_seconds, item.resume, device),
        )
        if self._user_process and self._user_process.has_ended:
            self._user_process = UserProcess(item.cells[0])
        try:
            corpus, path = fetched(item.corpus, self._show) if item.corpus else (None, None)
        except OSError as cause:
            error = f"the corpus cannot be copied into $HYT_CACHE on {socket.gethostname()}: {cause.strerror or cause}"
            return Outcome([Result(status="failed", error=error) for _ in item.cells])
        if self._user_process:
            outcome = self._user_process.attempt(item.cells, path or corpus, runtime)
        else:
            outcome = attempt(item.cells, corpus, runtime)
        if outcome.gpu_problem:
            outcome.gpu_problem = _about_the_gpu(outcome.gpu_problem)
            if item.needs_cuda:
                error = f"resources.device: {outcome.gpu_problem}"
                outcome = Outcome([Result(status="failed", error=error) for _ in item.cells])
        for result in outcome.results:
            result.gpus = item.worker.gpus
        return outcome


def _about_the_gpu(cause: str) -> str:
    own = next(node for node in ray.nodes() if node["NodeID"] == ray.get_runtime_context().get_node_id())
    kinds = [f" ({name.partition(':')[2]})" for name in own["Resources"] if name.startswith("accelerator_type:")]
    gpu = ", ".join(map(str, ray.get_gpu_ids())) + "".join(kinds)
    return f"Ray counts GPU {gpu} on {socket.gethostname()}, but {cause}"
