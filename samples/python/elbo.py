"""Swap a prior for its approximation, and estimate an ELBO that matches the closed form.

The model is z ~ Normal(0, 1) and x ~ Normal(z, 1), with x observed.
"""

import math

import graphtool as gt

OBSERVED, MEAN, SCALE, SAMPLES = 1.5, 0.6, 0.8, 100_000

with gt.Session(gt.Graph()) as session:
    gt.set_random_seed(1)
    z = gt.Normal(0.0, 1.0, sample_shape=SAMPLES, name="z")
    x = gt.Normal(z, 1.0, name="x")
    qz = gt.Normal(MEAN, SCALE, sample_shape=SAMPLES, name="qz")

    x_given_qz = gt.copy(x, {z: qz})
    terms = x_given_qz.log_prob(OBSERVED) + z.log_prob(qz) - qz.log_prob(qz)
    estimate = float(session.run(gt.raw_ops.Mean(input=terms, axis=0)))

likelihood = -0.5 * (math.log(2 * math.pi) + (OBSERVED - MEAN) ** 2 + SCALE**2)
divergence = 0.5 * (SCALE**2 + MEAN**2 - 1) - math.log(SCALE)
print(f"ELBO: estimated {estimate:.3f}, exact {likelihood - divergence:.3f}")
assert math.isclose(estimate, likelihood - divergence, abs_tol=0.01)
