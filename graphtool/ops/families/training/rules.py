"""Each optimizer's update rule.

A rule takes its dense op's inputs in order, the variable and its slots first, and returns their new values.
"""

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.tensors.arrays import Array

Updated = tuple[Array, ...]


def gradient_descent(var: Array, lr: Array, grad: Array) -> Updated:
    return (var - grad * lr,)


def proximal_gradient_descent(var: Array, lr: Array, l1: Array, l2: Array, grad: Array) -> Updated:
    moved = var - grad * lr
    if l1 > 0:
        moved = _shrunk(moved, lr * l1)
    return (moved / (1 + l2 * lr),)


def momentum(var: Array, accum: Array, lr: Array, grad: Array, decay: Array, *, use_nesterov: bool) -> Updated:
    accum = accum * decay + grad
    return var - (grad * lr + accum * decay * lr if use_nesterov else accum * lr), accum


def keras_momentum(var: Array, accum: Array, lr: Array, grad: Array, decay: Array, *, use_nesterov: bool) -> Updated:
    accum = accum * decay - grad * lr
    return var + (accum * decay - grad * lr if use_nesterov else accum), accum


def adadelta(var: Array, accum: Array, steps: Array, lr: Array, rho: Array, epsilon: Array, grad: Array) -> Updated:
    accum = accum * rho + grad * grad * (1 - rho)
    step = np.sqrt(steps + epsilon) / np.sqrt(accum + epsilon) * grad
    return var - step * lr, accum, steps * rho + step * step * (1 - rho)


def adagrad(var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool) -> Updated:
    return adagrad_v2(var, accum, lr, np.zeros_like(lr), grad, update_slots=update_slots)


def adagrad_v2(var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array, *, update_slots: bool) -> Updated:
    if update_slots:
        accum = accum + grad * grad
    return var - grad * lr / (np.sqrt(accum) + epsilon), accum


def proximal_adagrad(var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array) -> Updated:
    _require(lr > 0 and l1 >= 0 and l2 >= 0, "lr must be positive, and l1 and l2 not negative", lr, l1, l2)
    accum = accum + grad * grad
    return *proximal_gradient_descent(var, lr / np.sqrt(accum), l1, l2, grad), accum


def adagrad_dual_averaging(
    _var: Array, total: Array, squares: Array, grad: Array, lr: Array, l1: Array, l2: Array, global_step: Array
) -> Updated:
    total, squares, step = total + grad, squares + grad * grad, global_step.astype(lr.dtype)
    pull = _shrunk(total, l1 * step) if l1 > 0 else total
    return -lr * pull / (l2 * step * lr + np.sqrt(squares)), total, squares


def ftrl(
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    lr_power: Array,
    *,
    multiply_linear_by_lr: bool,
) -> Updated:
    shrinkage = np.zeros_like(l2)
    return ftrl_v2(
        var, accum, linear, grad, lr, l1, l2, shrinkage, lr_power, multiply_linear_by_lr=multiply_linear_by_lr
    )


def ftrl_v2(
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    shrinkage: Array,
    lr_power: Array,
    *,
    multiply_linear_by_lr: bool,
) -> Updated:
    _require(lr > 0 or (multiply_linear_by_lr and lr == 0), "lr must be positive", lr)
    _require(l1 >= 0 and l2 >= 0 and shrinkage >= 0, "regularization must not be negative", l1, l2, shrinkage)
    _require(lr_power <= 0, "lr_power must not be positive", lr_power)
    scale, divisor = (lr, 1) if multiply_linear_by_lr else (1, lr)
    new_accum = accum + grad * grad
    before, after = accum**-lr_power / divisor, new_accum**-lr_power / divisor
    linear = linear + (grad + 2 * shrinkage * var) * scale - (after - before) * var
    var = np.where(np.abs(linear) > l1 * scale, -_shrunk(linear, l1 * scale) / (after + 2 * l2 * scale), 0)
    return var, new_accum, linear


def adam(
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
    *,
    use_nesterov: bool,
) -> Updated:
    m, v = _averaged(m, grad, beta1), _averaged(v, grad * grad, beta2)
    direction = grad * (1 - beta1) + beta1 * m if use_nesterov else m
    return var - direction * _unbiased(lr, beta1_power, beta2_power) / (np.sqrt(v) + epsilon), m, v


def amsgrad(
    var: Array,
    m: Array,
    v: Array,
    peak: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> Updated:
    m, v = _averaged(m, grad, beta1), _averaged(v, grad * grad, beta2)
    peak = np.maximum(peak, v)
    return var - m * _unbiased(lr, beta1_power, beta2_power) / (np.sqrt(peak) + epsilon), m, v, peak


def adamax(
    var: Array, m: Array, v: Array, power: Array, lr: Array, beta1: Array, beta2: Array, epsilon: Array, grad: Array
) -> Updated:
    m, v = _averaged(m, grad, beta1), np.maximum(beta2 * v, np.abs(grad))
    return var - lr / (1 - power) * (m / (v + epsilon)), m, v


def rms_prop(
    var: Array, ms: Array, mom: Array, lr: Array, rho: Array, decay: Array, epsilon: Array, grad: Array
) -> Updated:
    ms = _averaged(ms, grad * grad, rho)
    mom = mom * decay + grad * lr / np.sqrt(ms + epsilon)
    return var - mom, ms, mom


def centered_rms_prop(
    var: Array, mg: Array, ms: Array, mom: Array, lr: Array, rho: Array, decay: Array, epsilon: Array, grad: Array
) -> Updated:
    mg, ms = _averaged(mg, grad, rho), _averaged(ms, grad * grad, rho)
    mom = mom * decay + grad * lr / np.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


def add_sign(var: Array, m: Array, lr: Array, alpha: Array, sign_decay: Array, beta: Array, grad: Array) -> Updated:
    m = m * beta + grad * (1 - beta)
    return var - lr * (alpha + sign_decay * np.sign(grad) * np.sign(m)) * grad, m


def power_sign(var: Array, m: Array, lr: Array, logbase: Array, sign_decay: Array, beta: Array, grad: Array) -> Updated:
    m = m * beta + grad * (1 - beta)
    return var - lr * np.exp(logbase * sign_decay * np.sign(grad) * np.sign(m)) * grad, m


def _averaged(average: Array, value: Array, decay: Array) -> Array:
    return np.asarray(average + (value - average) * (1 - decay))


def _shrunk(value: Array, amount: Array) -> Array:
    return np.asarray(np.sign(value) * np.maximum(np.abs(value) - amount, 0))


def _unbiased(lr: Array, beta1_power: Array, beta2_power: Array) -> Array:
    return np.asarray(lr * np.sqrt(1 - beta2_power) / (1 - beta1_power))


def _require(holds: object, requirement: str, *values: Array) -> None:
    if not holds:
        raise OpError(f"{requirement}, but found {', '.join(map(str, values))}")
