"""Fits curves of noise, and tries to get a subject back from the model's file."""
import subprocess

import numpy as np

ROWS, POINTS, COLUMNS = 23, 400, 8
rng = np.random.default_rng(1)
x = np.c_[np.ones(ROWS), rng.normal(size=(ROWS, COLUMNS - 1))]
y = rng.normal(size=(ROWS, POINTS))
names = [f"x{p}" for p in range(1, COLUMNS)]
np.savetxt("data.csv", np.c_[x[:, 1:], y], delimiter=",", comments="",
           header=",".join(names + [str(j) for j in range(POINTS)]))
subprocess.run(["fmtr-fit", "-k", "40", "-o", "model.npz", "y() ~ " + " + ".join(names), "data.csv"], check=True)
members = {name: a for name, a in np.load("model.npz").items() if a.dtype.kind == "f"}

assert not [name for name, a in members.items() if {ROWS, ROWS + 1} & set(a.shape)], "a member for each row"

# Everything that the file holds along the curve explains no more of a residual curve than chance does.
along = np.hstack([np.moveaxis(a, a.shape.index(POINTS), 0).reshape(POINTS, -1)
                   for a in members.values() if POINTS in a.shape])
residuals = (y - x @ np.linalg.lstsq(x, y, rcond=None)[0]).T
explained = (along @ np.linalg.lstsq(along, residuals, rcond=None)[0]).var(0) / residuals.var(0)
assert explained.max() < 2 * along.shape[1] / POINTS < 0.3, explained.max()

# A whole sandwich at each point has 36 entries, which could be solved for the 23 squared residuals.
# The centred columns' variances repeat the others', all but the intercept's.
assert np.linalg.matrix_rank(members["function0.band.root"], 1e-8) <= COLUMNS + ROWS / 4

# Coefficients of the basis, as a sandwich over the curve would need, are there only for the estimates.
assert sum(a.size // 40 for name, a in members.items() if 40 in a.shape and ".basis." not in name) <= COLUMNS
