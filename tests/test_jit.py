"""Loading compiled loops."""

import subprocess
import sys

import numpy as np

from dprep.kernels.binned import locate


def test_a_cached_kernel_is_loaded_without_the_compiler():
    assert locate(np.array([1.5]), np.array([0]), np.array([[1, 2]])).tolist() == [1]
    code = """
import sys
from dprep.kernels.binned import locate
print(locate([0.5, 2.5], [0, 0], [[1, 2]]), "scipy.linalg" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[0 2] False\n"
