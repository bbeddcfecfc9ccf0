"""The Python side of bench.sh:  peers.py JOB SIZE

Prints the job's least time in seconds.
"""
import sys
import timeit

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh as arpack


def project(functions):
    """The least that any fit of the faces must do: read them, and multiply them by a basis."""
    points = np.load("faces.npy", mmap_mode="r").shape[1]
    basis = np.random.default_rng(0).random((points, functions))
    return min(timeit.repeat(lambda: np.load("faces.npy").reshape(-1, points) @ basis, number=1, repeat=3))


def flip(draws):
    """The least that a plain sign-flip map of the faces does: read them, and multiply them by signs."""
    subjects = len(np.load("faces.npy", mmap_mode="r"))
    signs = np.ones((draws, subjects), "f4")
    return min(timeit.repeat(lambda: signs @ np.load("faces.npy").reshape(subjects, -1).astype("f4"),
                             number=1, repeat=3))


def puncture(percent):
    """Writes the faces with that share of their vertices missing."""
    faces = np.load("faces.npy")
    faces[np.random.default_rng(0).random(faces.shape[:2]) < percent / 100] = np.nan
    np.save("gaps.npy", faces)
    return 0


def eigsh(functions):
    """The mesh's lowest eigenpairs by shift and invert; their values go to peer.csv."""
    entries = np.genfromtxt("laplacian.csv", delimiter=",", names=True)
    row, col = entries["row"].astype(int), entries["col"].astype(int)
    root_mass = np.zeros(row.max() + 1)
    root_mass[row[row == col]] = np.sqrt(entries["mass"][row == col])
    operator = sparse.csc_matrix((entries["value"] / (root_mass[row] * root_mass[col]), (row, col)))
    start = timeit.default_timer()
    values = np.sort(arpack(operator, functions, sigma=-1e-6)[0])
    seconds = timeit.default_timer() - start
    np.savetxt("peer.csv", values / values[1], header="xi")
    return seconds


print({"project": project, "flip": flip, "puncture": puncture, "eigsh": eigsh}[sys.argv[1]](int(sys.argv[2])))
