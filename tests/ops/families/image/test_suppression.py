import numpy as np

from tests.ops.node_harness import run_op


def test_the_best_of_each_cluster_is_kept_among_thousands_of_boxes():
    rng = np.random.default_rng(0)
    clusters = np.sort(rng.integers(0, 40, 5000))
    boxes = (clusters[:, None] * 2 + [0, 0, 1, 1] + rng.uniform(0, 0.05, (5000, 4))).astype(np.float32)
    scores = np.linspace(1, 0.5, 5000, dtype=np.float32)
    kept = run_op("NonMaxSuppressionV3", boxes, scores, 100, 0.5, 0.0)
    assert kept.tolist() == np.unique(clusters, return_index=True)[1].tolist()
