"""Runs one function on the workers of Ray Train, in one torch process group."""

import os
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch
from ray import cloudpickle
from ray.train._internal.utils import get_address_and_port
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from hmilkit.distributed.mailbox import Mailbox
from hmilkit.distributed.ray_cluster import connect, is_loopback
from hmilkit.errors import HmilkitError

Post = Callable[[Any], bool]
"""Sends a message to the caller, and tells whether the caller has asked to stop."""

_POLL_SECONDS = 0.2


def team_of(jobs: int | None, address: str | None, allow_gpu: bool) -> tuple[int, bool]:
    """How many workers train, and whether on GPUs. By default one for each GPU, or else for each node."""
    connect(address)
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0)) * allow_gpu
    nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
    workers, room = jobs or gpus or max(nodes, 1), gpus or int(resources.get("CPU", 0))
    if workers > room:
        raise HmilkitError(f"{workers} workers do not fit the cluster's {room} {'GPUs' if gpus else 'CPUs'}")
    return workers, gpus > 0


def run_on_workers(
    work: Callable[[torch.device, Post], None],
    receive: Callable[[Any], None],
    team: tuple[int, bool],
    scratch: Path,
) -> bool:
    """Run `work` on each worker, and `receive` here on what they post. Returns whether Ctrl-C was pressed."""
    mailbox: Any = ray.remote(num_cpus=0)(Mailbox).remote()
    on_loopback = all(is_loopback(node["NodeManagerAddress"]) for node in ray.nodes())
    trainer = DataParallelTrainer(
        _worker,
        train_loop_config={
            "work": ray.put(cloudpickle.dumps(work)),
            "mailbox": mailbox,
            "meeting": (scratch / "process-group").as_uri() if on_loopback else None,
        },
        scaling_config=ray.train.ScalingConfig(num_workers=team[0], use_gpu=team[1]),
        run_config=ray.train.RunConfig(storage_path=str(scratch)),
    )
    thread = ThreadPoolExecutor(1)  # on the main thread, Ray Train would answer Ctrl-C by exiting
    fitting, stopping, finished = thread.submit(trainer.fit), False, False
    try:
        while not finished:
            try:
                finished = bool(wait([fitting], _POLL_SECONDS).done)
                for message in ray.get(mailbox.collect.remote(stopping)):
                    receive(pickle.loads(message))
            except KeyboardInterrupt:
                if stopping:
                    raise
                stopping = True
    finally:
        ray.kill(mailbox)  # workers that are still running fail at their next message
        thread.shutdown(wait=False)
    try:
        fitting.result()
    except ray.train.TrainingFailedError as error:
        for cause in getattr(error, "worker_failures", {}).values():
            if isinstance(cause, HmilkitError):
                raise cause from None
        last_line = str(error).strip().splitlines()[-1]
        raise HmilkitError(f"training on Ray failed, and can be resumed: {last_line}") from error
    return stopping


def _worker(config: dict[str, Any]) -> None:
    context, device = ray.train.get_context(), ray.train.torch.get_device()
    if meeting := config["meeting"]:  # torch's usual meeting place would listen on every interface
        loopback = "lo0" if os.uname().sysname == "Darwin" else "lo"
        os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    else:
        host, port = broadcast_from_rank_zero(get_address_and_port())
        meeting = f"tcp://{host}:{port}"
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        meeting,
        world_size=context.get_world_size(),
        rank=context.get_world_rank(),
    )
    work = pickle.loads(ray.get(config["work"]))
    work(device, lambda message: ray.get(config["mailbox"].post.remote(cloudpickle.dumps(message))))
    torch.distributed.destroy_process_group()
