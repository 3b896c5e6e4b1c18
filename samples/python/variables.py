"""A variable holds its value at once outside a graph. Inside one, a session holds it."""

import graphtool as gt

total = gt.Variable([1.0, 2.0], name="total")
total.assign_add([10, 10])
print(total, total.numpy())
assert total.numpy().tolist() == [11, 12]

with gt.Session(gt.Graph()) as session:
    steps = gt.Variable(0, name="steps", trainable=False)
    advance = steps.assign_add(1)
    session.run(gt.global_variables_initializer())
    for _ in range(3):
        session.run(advance)
    print(steps, session.run(steps))
    assert session.run(steps) == 3
