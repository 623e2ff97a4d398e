"""Shows sdgemm on torch tensors, on whichever device holds them, and under autograd."""

import torch

import sdgemm
import sdgemm.torch


def report(name: str, what: str, found: torch.Tensor, truth: torch.Tensor) -> None:
    error = (found - truth).norm() / truth.norm()
    print(f"{name:7} {what} {found.flatten()[0].item():.10f}  error {error.item():.1e}")


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    x = torch.randn(100_000, 8, device=device) + 100
    weights = torch.randn(8, 1, device=device, requires_grad=True)
    # The signal sums to zero, so its products with the offset in x cancel.
    signal = torch.randn(len(x), 1, device=device)
    signal -= signal.mean()
    truth = x.double().T @ signal.double()

    cd, c = sdgemm.sdgemm(x.T, signal, mode="double-product")
    print(f"cd is {cd.dtype} and c is {c.dtype}, on {cd.device}")
    report("float32", "product", x.T @ signal, truth)
    report("sdgemm", "product", cd, truth)

    # The gradient of this loss is the same product. It is summed in float64, then rounded to the weights' float32.
    for name, matmul in (("float32", torch.matmul), ("sdgemm", sdgemm.torch.matmul)):
        loss = (matmul(x, weights) * signal).sum()
        (gradient,) = torch.autograd.grad(loss, weights)
        report(name, "gradient", gradient, truth)


if __name__ == "__main__":
    main()
