"""The jobs that check.py traces. `jobs.py NAME` runs one, which prints its own account as JSON."""

import json
import os
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

MIB = 1 << 20
ROUNDS = 10
DIRECTIONS = {"HtoD": "host_to_device", "DtoH": "device_to_host", "DtoD": "device_to_device"}

Account = dict[str, Any]


def await_attach() -> None:
    """Tells check.py that the job is set up, and waits until it is traced."""
    Path(f"waiting{os.environ.get('RANK', 0)}").touch()
    while not Path("ready").exists():
        time.sleep(0.02)


def training_step() -> Callable[[], None]:
    import torch

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(16, 128, 512).pin_memory()

    def step() -> None:
        optimizer.zero_grad()
        loss = model(batch.cuda(non_blocking=True)).square().mean()
        loss.backward()
        optimizer.step()
        loss.item()

    return step


def events_of(profile: Any) -> list[dict[str, Any]]:
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profile.export_chrome_trace(file.name)
        return json.loads(Path(file.name).read_text())["traceEvents"]


def profiled() -> Account:
    """Copies and trains under PyTorch's profiler, which gives the account."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        pageable = torch.ones(MIB)
        pinned = pageable.pin_memory()
        step = training_step()
        for _ in range(ROUNDS):
            with torch.cuda.nvtx.range("upload"):
                on_device = pageable.cuda()
                on_device.copy_(pinned, non_blocking=True)
            on_device.clone().cpu()
            step()
        torch.cuda.synchronize()
    account: Account = {"copies": {}, "pinned": 0, "kernels": 0, "upload": ROUNDS * 8 * MIB}
    for event in events_of(profile):
        account["kernels"] += event.get("cat") == "kernel"
        if event.get("cat") in ("gpu_memcpy", "gpu_memset"):
            total = account["copies"].setdefault(DIRECTIONS.get(event["name"].split()[1], "fill"), [0, 0])
            total[0] += 1
            total[1] += event["args"]["bytes"]
            account["pinned"] += event["args"]["bytes"] * ("Pinned" in event["name"])
    return account


def graph() -> Account:
    import torch

    pinned, on_device = torch.ones(MIB).pin_memory(), torch.empty(MIB, device="cuda")
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        on_device.copy_(pinned, non_blocking=True)
        on_device.mul_(2)
    for _ in range(ROUNDS):
        captured.replay()
    torch.cuda.synchronize()
    return {"host_to_device": [ROUNDS, ROUNDS * 4 * MIB]}


def late() -> Account:
    import torch

    pageable = torch.ones(MIB)
    pinned, on_device = pageable.pin_memory(), pageable.cuda()
    await_attach()
    for _ in range(ROUNDS):
        on_device.copy_(pinned, non_blocking=True)
        pageable.copy_(on_device)
    return {"host_to_device": [ROUNDS, ROUNDS * 4 * MIB], "device_to_host": [ROUNDS, ROUNDS * 4 * MIB]}


def collectives(before: Callable[[], None] = lambda: None) -> Account:
    """Runs on two ranks, and gives the calls and bytes of both together."""
    rank = int(os.environ["RANK"])
    # NCCL lets two ranks share a GPU only if it takes them to be on different hosts.
    os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    import torch
    import torch.distributed as dist

    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device)
    one, both = torch.ones(1024, device=device), torch.ones(2048, device=device)
    torch.cuda.synchronize()
    before()
    for _ in range(ROUNDS):
        dist.all_reduce(one)
        dist.broadcast(one, 1)
        dist.all_gather_into_tensor(both, one)
        dist.reduce_scatter_tensor(one, both)
        exchange = [dist.P2POp(dist.isend, one, 1 - rank), dist.P2POp(dist.irecv, both[:1024], 1 - rank)]
        for request in dist.batch_isend_irecv(exchange):
            request.wait()
        torch.cuda.synchronize()
    dist.destroy_process_group()
    sizes = {"AllReduce": 1, "Bcast": 1, "AllGather": 2, "ReduceScatter": 2, "Send": 1, "Recv": 1}
    return {"nccl" + name: [2 * ROUNDS, 2 * ROUNDS * 4096 * size] for name, size in sizes.items()}


def late_collectives() -> Account:
    return collectives(await_attach)


def cupy_copies() -> Account:
    import cupy
    import numpy

    on_device = cupy.empty(MIB, numpy.uint8)
    for _ in range(ROUNDS):
        on_device.set(numpy.ones(MIB, numpy.uint8))
        on_device.get()
    return {"host_to_device": [ROUNDS, ROUNDS * MIB], "device_to_host": [ROUNDS, ROUNDS * MIB]}


def jax_copies() -> Account:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy

    for _ in range(ROUNDS):
        numpy.asarray(jax.device_put(numpy.ones(MIB, numpy.uint8)))
    return {"host_to_device": [ROUNDS, ROUNDS * MIB], "device_to_host": [ROUNDS, ROUNDS * MIB]}


def stream_to_device() -> Account:
    import torch

    pinned, on_device = torch.ones(64 * MIB).pin_memory(), torch.empty(64 * MIB, device="cuda")
    copies, began = 0, time.monotonic()
    while time.monotonic() < began + 3:
        on_device.copy_(pinned)
        copies += 1
    return {"bytes": copies * 256 * MIB}


def steady() -> Account:
    """Trains for many steps, of which the profiler has counted one."""
    import torch

    steps, step = 600, training_step()
    step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
    kernels = sum(event.get("cat") == "kernel" for event in events_of(profile))
    await_attach()
    for _ in range(steps):
        step()
    return {"uploads": steps, "kernels": steps * kernels}


def train() -> Account:
    """Times steps for a moment each time that it reads a line.

    The unit is a little work on the CPU between them, since a shared machine's speed drifts by more than tracing costs.
    """
    # Steps take longer where the threads land on cores that are far apart.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-4:])
    step = training_step()
    for _ in range(50):
        step()
    print(flush=True)
    for _ in sys.stdin:
        stepping = counting = 0.0
        while stepping < 0.3:
            stepping += timeit.timeit(step, number=1)
            counting += timeit.timeit("sorted(map(str, range(5000)))", number=1)
        print(stepping / counting, flush=True)
    return {}


if __name__ == "__main__":
    sys.stdout.write(json.dumps(globals()[sys.argv[1]]()) + "\n")
