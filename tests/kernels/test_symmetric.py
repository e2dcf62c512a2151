import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import make_sine_data

from qrbf.kernels.matrix import KernelMatrix
from qrbf.kernels.symmetric import SymmetricMatrix


class LinearKernelMatrix(KernelMatrix):
    def __init__(self, points):
        self.points, self.shape = points, (len(points), len(points))

    def compute_block(self, rows, columns):
        return self.points[rows] @ self.points[columns].T


@pytest.mark.parametrize(("size", "column_count"), [(1, 1), (129, 30), (1700, 1), (1700, 10)])
def test_triangle_product_equals_full_product_for_any_budget(size, column_count):
    points, vectors = make_sine_data(size, outputs=column_count)
    kernel, scale = LinearKernelMatrix(points), np.linspace(1, 2, size)
    scaled = scale[:, None] * points
    exact = scaled @ (scaled.T @ vectors)
    matrix = SymmetricMatrix(kernel, scale)
    assert_allclose(matrix @ vectors, exact, atol=1e-9)
    assert_allclose(matrix.convert_to_float32() @ vectors, exact, atol=1e-5 * abs(exact).max())
    for budget in 0, 2 * size**2:
        budgeted = SymmetricMatrix(kernel, scale, budget=budget)
        assert_allclose(budgeted @ vectors, exact, atol=1e-9)
        assert sum(panel.nbytes for panel in budgeted.panels) <= budget
    assert sum(panel.size for panel in matrix.panels) <= size * (size + 128) / 2
