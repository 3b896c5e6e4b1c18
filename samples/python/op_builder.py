"""Build any op by keyword: at once outside a graph, and as a node with its inferred shape inside one."""

import graphtool as gt

print("largest two:", gt.raw_ops.TopKV2(input=[3, 9, 4], k=2).values.numpy())

with gt.Graph().as_default() as graph:
    x = gt.placeholder(gt.float32, [None, 3], name="x")
    with gt.name_scope("layer"):
        y = gt.raw_ops.Relu(features=x[:, 1:] @ [[1.0], [-1.0]] + 0.5)
    print(y)
    try:
        x @ [[1.0, 2.0]]
    except gt.GraphError as error:
        print("refused at the line that made it:", error)

result = gt.Session(graph).run(y, {x: [[0, 3, 1], [0, 1, 3]]})
assert result.tolist() == [[2.5], [0]]
