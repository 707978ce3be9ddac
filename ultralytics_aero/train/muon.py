"""Muon for weight matrices and AdamW for the rest, as one optimizer."""

import math
from typing import Any

import torch
from torch import nn
from torch.optim.adamw import adamw
from ultralytics.optim.muon import muon_update

SHORTEST_SIDE = 16  # thinner matrices are input and output layers, which do better under AdamW


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum, scaled to the size of AdamW's updates so that one rate serves both.

    The host's MuSGD adds an SGD step and leaves the other parameters to SGD; `torch.optim.Muon` takes no convolutions.
    """

    def __init__(self, model: nn.Module, lr: float, momentum: float, weight_decay: float) -> None:
        embeddings = {id(m.weight) for m in model.modules() if isinstance(m, nn.Embedding)}
        groups: dict[str, list[nn.Parameter]] = {"muon": [], "weight": [], "bn": [], "bias": []}
        for name, p in model.named_parameters():
            if p.ndim < 2:
                groups["bias" if "bias" in name else "bn"].append(p)
            else:
                wide = min(len(p), p[0].numel()) >= SHORTEST_SIDE and id(p) not in embeddings
                groups["muon" if wide else "weight"].append(p)
        super().__init__(
            [
                {"params": params, "param_group": name, "weight_decay": weight_decay * (name in {"muon", "weight"})}
                for name, params in groups.items()
            ],
            {"lr": lr, "momentum": momentum},
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if params := [p for p in group["params"] if p.grad is not None]:
                (self._muon if group["param_group"] == "muon" else self._adamw)(params, group)

    def _buffers(self, params: list[Any], name: str) -> list[torch.Tensor]:
        for p in params:
            if name not in self.state[p]:
                self.state[p][name] = torch.zeros(()) if name == "step" else torch.zeros_like(p)
        return [self.state[p][name] for p in params]

    def _muon(self, params: list[Any], group: dict[str, Any]) -> None:
        # Under the name "exp_avg", the host saves the momentum in full precision.
        updates = muon_update([p.grad for p in params], self._buffers(params, "exp_avg"), group["momentum"])
        torch._foreach_mul_(params, 1 - group["lr"] * group["weight_decay"])
        for p, update in zip(params, updates, strict=True):
            applied = max(1, p.shape[-2] / p.shape[-1])  # the square of the scale that `muon_update` gave it
            p.add_(update, alpha=-group["lr"] * 0.2 * math.sqrt(max(len(p), p[0].numel()) / applied))

    def _adamw(self, params: list[Any], group: dict[str, Any]) -> None:
        averages, squares, steps = (self._buffers(params, name) for name in ("exp_avg", "exp_avg_sq", "step"))
        adamw(
            params,
            [p.grad for p in params],
            averages,
            squares,
            [],
            steps,
            foreach=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.99,
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )
