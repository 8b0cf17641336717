"""Open3D's normals and planar patches. Usage: open3d_patches.py POINTS.npy LABELS.npy

It prints the seconds that they took. Labelling the points in each patch's box is not timed.
"""

import sys
import time

import numpy as np
import open3d

points = np.load(sys.argv[1])
start = time.perf_counter()
cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(30))
boxes = cloud.detect_planar_patches()
print(time.perf_counter() - start)
labels = np.full(len(points), -1)
for number, box in enumerate(boxes):
    labels[box.get_point_indices_within_bounding_box(cloud.points)] = number
np.save(sys.argv[2], labels)
