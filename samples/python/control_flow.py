"""Count the steps of a Collatz sequence with a loop and a branch on tensors."""

import graphtool as gt


@gt.function(input_signature=[gt.TensorSpec([], gt.int64)])
def collatz_steps(start):
    def step(n, count):
        return gt.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

    _, count = gt.while_loop(lambda n, _: n > 1, step, [start, 0])
    return count


print("27 reaches 1 in", int(collatz_steps(27)), "steps")
assert collatz_steps(27) == 111
