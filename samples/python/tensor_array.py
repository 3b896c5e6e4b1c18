"""Collect a value from each iteration of a loop. The same code runs eagerly and traced."""

import graphtool as gt


def fibonacci(count):
    def step(i, a, b, numbers):
        return i + 1, b, a + b, numbers.write(i, a)

    start = gt.TensorArray(gt.int32, size=0, dynamic_size=True)
    *_, numbers = gt.while_loop(lambda i, *_: i < count, step, [0, 0, 1, start])
    return numbers.stack()


eager, traced = fibonacci(8), gt.function(fibonacci)(gt.constant(8))
print(traced.numpy())
assert eager.numpy().tolist() == traced.numpy().tolist() == [0, 1, 1, 2, 3, 5, 8, 13]
