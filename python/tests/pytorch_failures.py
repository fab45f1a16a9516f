"""Kills one rank of a PyTorch job, and checks what the others do. It starts the ranks itself."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

LAST_GOOD_STEP = 4
PATIENCE_SECONDS = 60


def join(rank: int, size: int, folder: Path) -> None:
    device = torch.device("cuda", rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    store = f"file://{folder}/store"
    dist.init_process_group("nccl", store, rank=rank, world_size=size, device_id=device)


def die() -> None:
    """With no kernel running: a kill within one can fault the other clients of MPS."""
    torch.cuda.synchronize()
    os.kill(os.getpid(), signal.SIGKILL)


def check_sum(rank: int, size: int, group: dist.ProcessGroup | None = None) -> None:
    values = torch.arange(1000.0, device="cuda") + rank
    dist.all_reduce(values, group=group)
    assert torch.equal(values, size * torch.arange(1000.0, device="cuda") + sum(range(size)))


def train(rank: int, folder: Path) -> None:
    join(rank, 2, folder)
    model = DistributedDataParallel(torch.nn.Linear(64, 515).cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    for step in range(LAST_GOOD_STEP + 3):
        optimizer.zero_grad()
        model(torch.randn(8, 64, device="cuda") + rank).square().mean().backward()
        optimizer.step()
        weights = model.module.weight.detach().cpu()
        torch.save((step, weights), folder / f"checkpoint{rank}")
        if rank == 1 and step == LAST_GOOD_STEP:
            die()


def shrink(rank: int, folder: Path, flags: int) -> None:
    join(rank, 3, folder)
    check_sum(rank, 3)
    if rank == 2:
        die()
    check_sum(rank, 2, dist.shrink_group([2], shrink_flags=flags))
    dist.destroy_process_group()


def shrink_plainly(rank: int, folder: Path) -> None:
    shrink(rank, folder, 0)


def shrink_and_abort(rank: int, folder: Path) -> None:
    shrink(rank, folder, 1)


def catch(rank: int, folder: Path) -> None:
    os.environ["TORCH_NCCL_BLOCKING_WAIT"] = "1"
    join(rank, 3, folder)
    check_sum(rank, 3)
    if rank == 2:
        die()
    try:
        for _ in range(3):
            dist.all_reduce(torch.ones(1000, device="cuda"), async_op=True).wait()
    except RuntimeError:
        return
    sys.exit("the sum did not fail")


def run(
    body: Callable[[int, Path], None], size: int, folder: Path, seconds: int
) -> list[int | None]:
    """The exit codes of the ranks, `seconds` after the last has died; None for one that lived."""
    context = torch.multiprocessing.get_context("spawn")
    ranks: list[BaseProcess] = [
        context.Process(target=body, args=(rank, folder)) for rank in range(size)
    ]
    for process in ranks:
        process.start()
    ranks[-1].join(PATIENCE_SECONDS)
    for process in ranks:
        process.join(seconds)
    codes = [process.exitcode for process in ranks]
    for process in ranks:
        process.kill()
        process.join()
    assert codes[-1] == -signal.SIGKILL, codes
    return codes


def main() -> None:
    survivals = {body.__name__: body for body in (shrink_plainly, shrink_and_abort, catch)}
    parser = argparse.ArgumentParser()
    parser.add_argument("scenario", choices=["train", *survivals])
    scenario = parser.parse_args().scenario
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if scenario == "train":
            assert run(train, 2, folder, 3)[0] != 0
            (step, weights), (_, expected) = (torch.load(folder / f"checkpoint{r}") for r in (0, 1))
            assert step == LAST_GOOD_STEP, step
            assert torch.equal(weights, expected)
        else:
            codes = run(survivals[scenario], 3, folder, PATIENCE_SECONDS // 3)
            assert codes[:2] == [0, 0], codes
    print(f"{scenario} is right")


if __name__ == "__main__":
    main()
