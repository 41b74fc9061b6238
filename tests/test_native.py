import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional

from hiergraph import linalg, native
from hiergraph.errors import InputWarning


def test_editing_a_kernel_recompiles_its_callers_in_other_files(tmp_path):
    (package := tmp_path / "kernels").mkdir()
    (package / "__init__.py").touch()
    head = "from hiergraph.native import kernel\n"
    (package / "outer.py").write_text(
        f"{head}from kernels.inner import inner\n@kernel\ndef outer():\n    return inner()\n"
    )
    for value in ("1", "22"):
        (package / "inner.py").write_text(f"{head}@kernel\ndef inner():\n    return {value}\n")
        command = [sys.executable, "-c", "from kernels.outer import outer; print(outer())"]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.strip() == value
    assert list(package.glob("__pycache__/outer*.nbc"))


def test_without_a_writable_folder_a_warning_says_how_to_keep_the_kernels(monkeypatch):
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", lambda _: open("/"))  # noqa: SIM115
    with pytest.warns(InputWarning, match="set NUMBA_CACHE_DIR"):
        assert native.kernel(lambda: 7)() == 7


@pytest.mark.parametrize(("rows", "outputs"), [(1, 1), (7, 5), (8, 4)])
def test_the_dense_kernels_equal_torch(rows, outputs):
    x, weight, bias = torch.randn(rows, 19), torch.randn(outputs, 19), torch.randn(outputs)
    ours = linalg.gelu(linalg.linear(x.numpy(), weight.numpy(), bias.numpy()))
    np.testing.assert_allclose(ours, functional.gelu(functional.linear(x, weight, bias)), atol=1e-4)
