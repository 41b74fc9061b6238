"""An accelerator without one: tensors that claim the `meta` device, and compute on the CPU.

Unlike plain meta tensors they have values, so samplers and searches run. As on a GPU, they do not mix with CPU tensors.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten


class Far(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {} if values.is_sparse else {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, dtype=values.dtype, **layout)
        tensor.host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise RuntimeError("used outside pretend_device")


class _Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.transfers, self.uploads = [], 0

    def __torch_dispatch__(self, operator, _, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [each for each in tree_flatten((args, kwargs))[0] if isinstance(each, torch.Tensor)]
        from_far = any(isinstance(each, Far) for each in tensors)
        to_far = kwargs["device"] == DEVICE if kwargs.get("device") else from_far
        if not (from_far or to_far):
            return operator(*args, **kwargs)
        may_mix = operator is aten.copy_.default or (operator is aten.index.Tensor and isinstance(args[0], Far))
        if from_far and not may_mix and any(not isinstance(each, Far) and each.dim() for each in tensors):
            raise RuntimeError(f"a stray CPU tensor in {operator}")
        if not to_far or operator is aten._local_scalar_dense.default:
            self.transfers.append(args[0].numel())
        self.uploads += to_far and not from_far and operator is aten._to_copy.default
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        on_host = tree_map_only(Far, lambda each: each.host, (args, kwargs))
        result = operator(*on_host[0], **on_host[1])
        if result is not None and operator.__name__.split(".")[0].endswith("_"):  # in place
            if torch.Tag.inplace_view in operator.tags:
                with torch._C._DisableTorchDispatch():
                    operator(*args, **kwargs)
            return args[0]
        return tree_map_only(torch.Tensor, Far, result) if to_far else result


class _Constructors(TorchFunctionMode):
    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.tensor and kwargs.get("device") == DEVICE:  # which would drop its values
            return function(*args, **kwargs | {"device": "cpu"}).to(DEVICE)
        return function(*args, **kwargs)


@contextmanager
def pretend_device():
    """Yields a record with the sizes of the `transfers` to the host, and the number of `uploads`."""
    with _Constructors(), _Operators() as operators:
        yield operators
