"""Products in 16-bit integers, at the edges of their tiles and of their range."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avcap.kernels.probe import integer_products
from avcap.kernels.threads import in_parallel

sizes = st.integers(1, 70) | st.sampled_from([95, 96, 97, 193])


@pytest.fixture(scope="module")
def products():
    return integer_products() or pytest.skip("this processor does not use them")


@given(sizes, sizes, sizes, st.booleans(), st.booleans())
def test_each_value_is_near_its_own_rows_norms_in_any_layout(products, rows, width, columns, turn_x, turn_weight):
    torch.manual_seed(0)
    x, weight = (torch.randn(n, width) * 10 ** (10 * torch.rand(n, 1) - 5) for n in (rows, columns))
    expected, bounds = x @ weight.T, 1e-4 * x.norm(dim=1)[:, None] * weight.norm(dim=1)
    x, weight = x.T.contiguous().T if turn_x else x, weight.T.contiguous().T if turn_weight else weight
    assert ((products.linear(x, weight) - expected).abs() <= bounds).all()


@pytest.mark.parametrize("width", [1, 2, 1000, 100_000])
def test_parallel_rows_do_not_overflow(products, width):
    x = torch.stack([torch.ones(width), -torch.ones(width), torch.eye(1, width)[0], torch.zeros(width)])
    torch.testing.assert_close(products.linear(x, x), x @ x.T, rtol=5e-3, atol=0)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_spoils_its_own_row_alone(products, bad):
    x = torch.ones(3, 20)
    x[1, 7] = bad
    assert products.linear(x, torch.ones(2, 20)).isfinite().all(1).tolist() == [True, False, True]


@pytest.mark.parametrize(("rows", "columns"), [(301, 203), (21, 2003)])
def test_a_row_s_result_depends_on_neither_the_batch_nor_the_threads(products, rows, columns):
    x, weight, bias, added = torch.randn(rows, 600), torch.randn(columns, 600), *torch.randn(2, rows, columns)
    results = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(products.linear(x, weight, bias[0], residual=added))
    assert torch.equal(*results)
    assert torch.equal(products.linear(x[7:8], weight, bias[0], residual=added[7:8]), results[0][7:8])


def test_a_wrong_width_is_refused(products):
    with pytest.raises(ValueError, match="reads 5 values was given 4"):
        products.linear(torch.ones(1, 4), torch.ones(2, 5))


def test_an_interruption_in_a_thread_reaches_the_caller(products):
    def work(share):
        if share.start:
            raise KeyboardInterrupt

    torch.set_num_threads(2)
    with pytest.raises(KeyboardInterrupt):
        in_parallel(work, 10)


COMPILE_ONLY = """
import numba
from avcap.kernels.int16 import linear
kernel = numba.njit(linear._linear.signatures, error_model="numpy")(linear._linear.py_func)
print(kernel.inspect_asm(kernel.signatures[0]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "features", "register"),
    [("alderlake", "+avx2,+fma,+avxvnni", "%ymm"), ("icelake-server", "+avx2,+avx512bw,+avx512vnni", "%zmm")],
)
def test_the_kernels_compile_for_processors_with_vnni(products, tmp_path, cpu, features, register):
    """They cannot be run on every machine, so this reads the innermost loop: 48 products in a row, and no spill."""
    target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    uncapped = {key: value for key, value in os.environ.items() if "_CPU_" not in key}
    done = subprocess.run([sys.executable, "-c", COMPILE_ONLY], env=uncapped | target, capture_output=True, text=True)
    lines = done.stdout.splitlines()
    places = [number for number, line in enumerate(lines) if "vpdpwssd" in line and register in line]
    assert len(places) == 48, done.stderr
    assert not [line for line in lines[places[0] : places[-1]] if "mm" in line and "(%rsp)" in line]
