"""Checks JAX's collectives against NumPy, with one device a process. Run it under xccl run."""

import os
from collections.abc import Callable

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

RANK = int(os.environ["XCCL_RANK"])
SIZE = int(os.environ["XCCL_SIZE"])
AXIS = "ranks"

Collective = Callable[[jax.Array], jax.Array]


def input_of(rank: int, count: int, turn: int) -> np.ndarray:
    return (np.arange(SIZE * count) % 1009 + 2000 * rank + turn).astype(np.float32)


def expected_of(name: str, inputs: np.ndarray) -> np.ndarray:
    """What this rank must get, where row r of `inputs` is rank r's."""
    own_parts = inputs.reshape(SIZE, SIZE, -1)[:, RANK]
    return {
        "psum": inputs.sum(axis=0),
        "pmax": inputs.max(axis=0),
        "all_gather": inputs.ravel(),
        "psum_scatter": own_parts.sum(axis=0),
        "all_to_all": own_parts.ravel(),
        "ppermute": inputs[RANK - 1],
    }[name]


COLLECTIVES: dict[str, Collective] = {
    "psum": lambda x: lax.psum(x, AXIS),
    "pmax": lambda x: lax.pmax(x, AXIS),
    "all_gather": lambda x: lax.all_gather(x, AXIS, tiled=True),
    "psum_scatter": lambda x: lax.psum_scatter(x, AXIS, tiled=True),
    "all_to_all": lambda x: lax.all_to_all(x, AXIS, 0, 0, tiled=True),
    "ppermute": lambda x: lax.ppermute(x, AXIS, [(r, (r + 1) % SIZE) for r in range(SIZE)]),
}


def check(mesh: Mesh, name: str) -> None:
    spec = PartitionSpec(AXIS)
    run = jax.jit(jax.shard_map(COLLECTIVES[name], mesh=mesh, in_specs=spec, out_specs=spec))
    for turn, count in enumerate([3, 3, 300001, 300001]):
        inputs = np.stack([input_of(rank, count, turn) for rank in range(SIZE)])
        result = run(
            jax.make_array_from_process_local_data(NamedSharding(mesh, spec), inputs[RANK])
        )
        np.testing.assert_array_equal(result.addressable_data(0), expected_of(name, inputs))


def main() -> None:
    # The launcher's address is free, since XLA passes a unique id around.
    address = os.environ["XCCL_ROOT"]
    jax.distributed.initialize(
        address, SIZE, RANK, local_device_ids=[0], coordinator_bind_address=address
    )
    mesh = Mesh(np.array(jax.devices()), (AXIS,))
    for name in COLLECTIVES:
        check(mesh, name)
        print(f"rank {RANK}: {name} is right", flush=True)
    jax.distributed.shutdown()


if __name__ == "__main__":
    main()
