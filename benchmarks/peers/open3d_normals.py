"""Open3D's normals from 30 neighbours. Usage: open3d_normals.py POINTS.npy NORMALS.npy

It prints the seconds that they took.
"""

import sys
import time

import numpy as np
import open3d

points = np.load(sys.argv[1])
start = time.perf_counter()
cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(30))
normals = np.asarray(cloud.normals)
print(time.perf_counter() - start)
np.save(sys.argv[2], normals)
