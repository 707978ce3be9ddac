"""Muon for weight matrices and AdamW for the rest, as one optimizer."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

SHORTEST_SIDE = 16  # thinner matrices are input and output layers, which do better under AdamW
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al.'s coefficients, for five steps


def orthogonalize(x: Tensor) -> Tensor:
    """Bring all singular values of (B, n, m) matrices, with n ≤ m, near to 1."""
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _matrix(weight: Tensor) -> Tensor:
    """View a weight as a matrix that is no taller than wide. The order of its inputs makes no difference to Muon."""
    flat = (weight if weight.is_contiguous() else weight.movedim(1, -1)).view(len(weight), -1)
    return flat if len(flat) <= flat.shape[1] else flat.T


class Muon(torch.optim.Optimizer):
    """Orthogonalised Nesterov momentum, scaled to the size of AdamW's updates so that one rate serves both.

    Ultralytics' MuSGD adds an SGD step and leaves the rest to SGD; `torch.optim.Muon` takes no convolutions.
    """

    def __init__(
        self, model: nn.Module, lr: float, momentum: float, weight_decay: float, dtype: torch.dtype = torch.bfloat16
    ) -> None:
        """`dtype` is the type in which updates are orthogonalised."""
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
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if params := [p for p in group["params"] if p.grad is not None]:
                (self._muon if group["param_group"] == "muon" else self._adamw)(params, group)

    def _buffers(self, params: list[Any], name: str) -> list[Tensor]:
        for p in params:
            if name not in self.state[p]:
                self.state[p][name] = torch.zeros(()) if name == "step" else torch.zeros_like(p)
        return [self.state[p][name] for p in params]

    def _muon(self, params: list[Any], group: dict[str, Any]) -> None:
        # Under the name "exp_avg", Ultralytics saves the momentum in full precision.
        grads, averages = [p.grad for p in params], self._buffers(params, "exp_avg")
        torch._foreach_lerp_(averages, grads, 1 - group["momentum"])
        torch._foreach_mul_(params, 1 - group["lr"] * group["weight_decay"])
        alike = defaultdict(list)
        for p, grad, average in zip(params, grads, averages, strict=True):
            update = torch.lerp(grad, average, group["momentum"], out=torch.empty_like(p))
            alike[_matrix(p).shape].append((_matrix(p), _matrix(update)))
        for (_, longer), pairs in alike.items():
            weights, updates = zip(*pairs, strict=True)
            x = torch.stack(updates)
            x = orthogonalize(x.div_(x.norm(dim=(1, 2), keepdim=True) + 1e-7).to(self.dtype)).float()
            torch._foreach_add_(weights, x.unbind(), alpha=-group["lr"] * 0.2 * math.sqrt(longer))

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
