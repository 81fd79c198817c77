import numpy as np
import pytest
from scipy import stats

from likeliest._numerics.mahalanobis import Mahalanobis


@pytest.mark.parametrize("shared", [True, False])
def test_rows_with_common_and_rare_gaps_get_their_marginal_densities(shared):
    rng = np.random.default_rng(0)
    centers, roots = rng.normal(size=(2, 5)), rng.normal(size=(2, 5, 9))
    matrices = (roots @ roots.mT)[[0, 0] if shared else [0, 1]]
    x = rng.normal(size=(5, 350))
    x[1:4, :80] = x[:, 80:160] = np.nan
    x[:, 250:][rng.random((5, 100)) < 0.3] = np.nan
    found = Mahalanobis(centers, matrices[0] if shared else matrices).squared_distances(x, True)
    logs = -found[0] / 2 - found[1] - found[2] * np.log(2 * np.pi) / 2
    for row, cells in list(enumerate(x.T))[::7]:
        seen = ~np.isnan(cells)
        expected = [
            stats.multivariate_normal.logpdf(cells[seen], center[seen], matrix[seen][:, seen])
            for center, matrix in zip(centers, matrices, strict=True)
            if seen.any()
        ]
        np.testing.assert_allclose(logs[:, row], expected or 0, atol=1e-9)
