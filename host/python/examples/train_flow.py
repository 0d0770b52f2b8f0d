"""Trains a small optical-flow network on several processes: `torchrun --nproc-per-node 2 train_flow.py`.

Each process takes a GPU if there are enough, else all run on the CPU. The data are random textures,
each shifted by a known amount.
"""

import argparse
import os

import torch
from torch import Tensor, distributed, nn

from inbounds.torch import Correlation

REACH = 3
SIDE = 32


class FlowNetwork(nn.Module):
    """Learns features, and takes the expected displacement under their matching scores."""

    displacements: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1), nn.LeakyReLU(0.1), nn.Conv2d(16, 16, 3, padding=1)
        )
        self.correlation = Correlation(REACH, 1, REACH, 1, 1)
        steps = torch.arange(-REACH, REACH + 1.0)
        self.register_buffer("displacements", torch.cartesian_prod(steps, steps))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        scores = self.correlation(self.features(first), self.features(second))
        return torch.einsum("ndyx,dk->nkyx", (10 * scores).softmax(dim=1), self.displacements)


def make_batch(step: int, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """The same on every process: two images, and the flow between them."""
    generator = torch.Generator().manual_seed(step)
    first = torch.randn(size, 3, SIDE, SIDE, generator=generator)
    shifts = torch.randint(-REACH, REACH + 1, (size, 2), generator=generator)
    second = [
        image.roll(shift.tolist(), (1, 2)) for image, shift in zip(first, shifts, strict=True)
    ]
    return first, torch.stack(second), shifts[:, :, None, None].float()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--batch", type=int, default=8, help="images in a step, over all processes")
    parser.add_argument("--save-gradients", metavar="FILE", help="those of the first step")
    options = parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start this with torchrun")

    has_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpus else "cpu")
    if has_gpus:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if has_gpus else "gloo")
    rank, processes = distributed.get_rank(), distributed.get_world_size()
    if options.batch % processes:
        parser.error(f"--batch must be a multiple of the {processes} processes")

    torch.manual_seed(0)
    network = nn.parallel.DistributedDataParallel(FlowNetwork().to(device))
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-2)
    for step in range(options.steps):
        batch = make_batch(step, options.batch)
        first, second, flow = (part[rank::processes].to(device) for part in batch)
        loss = (network(first, second) - flow).norm(dim=1).mean()
        optimizer.zero_grad()
        loss.backward()
        if rank == 0 and step == 0 and options.save_gradients:
            torch.save([weights.grad for weights in network.parameters()], options.save_gradients)
        optimizer.step()
        if rank == 0 and (step % 10 == 0 or step == options.steps - 1):
            print(f"step {step}: mean error {loss.item():.2f} pixels")
    # Gloo aborts the exit if its threads are still letting go of the last gradients.
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
