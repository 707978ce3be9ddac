import torch
from torch import nn

from ultralytics_aero.train.muon import Muon


def test_steps_equal_pytorchs_muon_and_adamw():
    model = nn.Sequential(nn.Conv2d(8, 32, 3), nn.Linear(16, 48), nn.Linear(48, 4))
    model.to(memory_format=torch.channels_last)
    copies = [nn.Parameter(p.detach().flatten(min(1, p.ndim - 1)).clone()) for p in model.parameters()]
    start = [p.detach().clone() for p in copies]
    optimizers = [
        Muon(model, 0.01, 0.95, 0.1),
        torch.optim.Muon(copies[:4:2], 0.01, 0.1, 0.95, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(
            [{"params": copies[4:5], "weight_decay": 0.1}, {"params": copies[1::2]}], 0.01, (0.9, 0.99), weight_decay=0
        ),
    ]
    for _ in range(3):
        for p, copy in zip(model.parameters(), copies, strict=True):
            p.grad = torch.randn_like(p)
            copy.grad = p.grad.reshape(copy.shape).clone()
        for optimizer in optimizers:
            optimizer.step()
    for p, copy, first in zip(model.parameters(), copies, start, strict=True):
        assert (p.reshape(copy.shape) - copy).norm() < 0.05 * (copy - first).norm()  # both orthogonalise in bf16
