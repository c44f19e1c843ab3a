"""Where PyTorch's networks run, and in what form they run fastest there."""

import os
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor, nn

_GPU_BATCH = 32


def device() -> torch.device:
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # the usual check starts CUDA, which forked jobs then cannot use
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def clips_at_once() -> int:
    """For an encoder. A GPU is idle without a batch; on a processor, a batch's padding is only more work."""
    return _GPU_BATCH if device().type == "cuda" else 1


def may_load_before_forking() -> bool:
    """Jobs share a model that their step has loaded, unless it is on a GPU."""
    return device().type == "cpu"


def fastest_type() -> torch.dtype:
    """bfloat16 is three times faster where the hardware has it, and far slower elsewhere."""
    if device().type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def keep_kernels(count: int) -> None:
    """Before any network runs. oneDNN keeps a convolution's buffers for each length of clip, which takes gigabytes."""
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(count))


class _Packed(nn.Module):
    """A linear layer with its weights in oneDNN's own order, into which PyTorch would copy them at every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight, self._bias = torch.ops.mkldnn._reorder_linear_weight(layer.weight, None), layer.bias

    def forward(self, rows: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self._weight, self._bias, "none", [], "")
        return result


class _Halved(nn.Module):
    """A float32 layer with its weights stored in 16 bits, since a search spends most of its time reading them."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weights = torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)

    def forward(self, rows: Tensor) -> Tensor:
        result: Tensor = torch.ops.quantized.linear_dynamic_fp16(rows, self._weights)
        return result


def _faster(layer: nn.Linear) -> nn.Module:
    return _Packed(layer) if layer.weight.dtype == torch.bfloat16 else _Halved(layer)


def pack(model: nn.Module) -> None:
    """On an x86 processor, make a model's linear layers faster. It can then be neither trained nor saved."""
    if device().type == "cpu" and torch.cpu.get_capabilities().get("avx2"):
        layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
        names = sorted(layers, key=lambda name: -layers[name].weight.numel())
        with ThreadPoolExecutor(2) as pool:  # one for the output layer, which is as large as all the others
            for name, packed in zip(names, pool.map(_faster, map(layers.pop, names)), strict=True):
                model.set_submodule(name, packed)
