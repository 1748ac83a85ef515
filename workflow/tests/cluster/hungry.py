"""An adapter that needs more memory than its first attempt is given."""

import time

import numpy as np
import pandas as pd


def run(data, job):
    ballast = np.ones(2100 * 2**17)
    time.sleep(0.5)
    return pd.Series(ballast[0], data.var_names)
