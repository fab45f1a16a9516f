"""Checks torch.distributed's NCCL backend against one-process results. Run it under torchrun.

With --hosts K, the ranks pass for K hosts.
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

RANK = int(os.environ["RANK"])
SIZE = int(os.environ["WORLD_SIZE"])
STEPS = 20
ROWS = 8


def make_model() -> torch.nn.Sequential:
    torch.manual_seed(1)
    layers = [
        torch.nn.Linear(64, 515),
        torch.nn.Tanh(),
        torch.nn.Linear(515, 515),
        torch.nn.Tanh(),
        torch.nn.Linear(515, 10),
    ]
    return torch.nn.Sequential(*layers).cuda()


def train(model: torch.nn.Module, rows: slice) -> list[torch.Tensor]:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    generator = torch.Generator().manual_seed(2)
    for _ in range(STEPS):
        inputs = torch.randn(SIZE * ROWS, 64, generator=generator).cuda()
        targets = torch.randn(SIZE * ROWS, 10, generator=generator).cuda()
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs[rows]), targets[rows]).backward()
        optimizer.step()
    return list(model.parameters())


def check_weights(weights: list[torch.Tensor]) -> None:
    for found, expected in zip(weights, train(make_model(), slice(None)), strict=True):
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def own_rows() -> slice:
    return slice(RANK * ROWS, (RANK + 1) * ROWS)


def ddp() -> None:
    check_weights(train(DistributedDataParallel(make_model()), own_rows()))


def fsdp() -> None:
    mesh = init_device_mesh("cuda", (SIZE,))
    model = make_model()
    for module in [*model[::2], model]:
        fully_shard(module, mesh=mesh)
    check_weights([shard.full_tensor() for shard in train(model, own_rows())])


def filled(count: int, value: int) -> torch.Tensor:
    return torch.full((count,), float(value), device="cuda")


def all_to_all_single() -> None:
    for counts in [1000] * SIZE, [(RANK + peer) * 1000 for peer in range(SIZE)]:
        sent = torch.cat([filled(counts[peer], 10 * RANK + peer) for peer in range(SIZE)])
        expected = torch.cat([filled(counts[peer], 10 * peer + RANK) for peer in range(SIZE)])
        received = torch.empty_like(expected)
        splits = counts if len(set(counts)) > 1 else None
        dist.all_to_all_single(received, sent, splits, splits)
        assert torch.equal(received, expected)


def batch_isend_irecv() -> None:
    previous = (RANK - 1) % SIZE
    received = filled(300001, -1)
    operations = [
        dist.P2POp(dist.isend, filled(300001, RANK), (RANK + 1) % SIZE),
        dist.P2POp(dist.irecv, received, previous),
    ]
    for work in dist.batch_isend_irecv(operations):
        work.wait()
    assert torch.equal(received, filled(300001, previous))


def new_group() -> None:
    members = list(range(SIZE // 2 - 1, SIZE))
    group = dist.new_group(members)
    if RANK in members:
        values = filled(100, RANK + 1)
        dist.all_reduce(values, group=group)
        assert torch.equal(values, filled(100, sum(members) + len(members)))


def captured_all_reduce() -> None:
    values = filled(5000, 0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(values)
    for turn in range(5):
        values.fill_(RANK + turn)
        graph.replay()
        assert torch.equal(values, filled(5000, sum(range(SIZE)) + SIZE * turn))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--hosts", type=int, default=1)
    hosts = parser.parse_args().hosts
    if hosts > 1:
        os.environ["NCCL_HOSTID"] = f"host{RANK * hosts // SIZE}"
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    # With a device, PyTorch makes new groups by splitting; without, from a new id.
    dist.init_process_group("nccl", device_id=device if hosts == 1 else None)
    for check in ddp, fsdp, all_to_all_single, batch_isend_irecv, new_group, captured_all_reduce:
        check()
        dist.barrier(device_ids=[device.index])
        if RANK == 0:
            print(f"{check.__name__} is right", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
