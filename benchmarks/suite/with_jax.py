"""The adapter and the contestants for JAX, in float64 and with everything compiled.

A model is traced once. Its constants then lie on the device and are arguments of the compiled
functions, since XLA compiles slowly with large constants inside.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from suite.arrays import Arrays, Named
from suite.problem import TOLERANCE, Formula, Free, Problem, State, Table, Value

MAX_NEWTON_STEPS = 200
MAX_EVALUATIONS = 20_000
HESSIAN_BLOCK = 2**23  # numbers in the largest array of one block of the Hessian's columns


class Traced(Arrays):
    _scanned: str | None = None

    def __call__(self, given: Table | Free) -> Value:
        if self._scanned is None:
            return super().__call__(given)
        if isinstance(given, Free):
            return self._value(given)
        return Named(jnp.asarray(given.values), given.axes).sel(**self.at)

    def steps(self, axis: str, step: Callable[..., State], *state: Value) -> tuple[State, Value]:
        if self.style == "loop":
            return super().steps(axis, step, *state)

        def named(arrays: Any) -> State:
            return tuple(Named(x, part.axes) for x, part in zip(arrays, state, strict=True))

        def body(carried: Any, position: Any) -> Any:
            self.at[axis] = position
            after = zip(step(*named(carried)), state, strict=True)
            arrays = [x.along(part.axes) for x, part in after]
            return arrays, arrays[0]

        self._scanned = axis
        positions = jnp.arange(self.problem.sizes[axis])
        last, history = jax.lax.scan(body, [part.values for part in state], positions)
        self._scanned = None
        del self.at[axis]
        return named(last), Named(history, (axis, *state[0].axes))

    def solve_lower(self, factor: Any, b: Any) -> Any:
        return jax.scipy.linalg.solve_triangular(factor, b, lower=True)


class Contestant:
    """method: "L-BFGS-B", "Gauss-Newton" or "Newton"."""

    def __init__(self, problem: Problem, formula: Formula, style: str, method: str) -> None:
        self._method, self._start, self._scale = method, problem.row("start"), problem.row("spread")
        self._precision = np.hstack([x.constrained / x.spread**2 for x in problem.parameters])

        def model(x: Any) -> Any:
            m = Traced(problem, style, x)
            value = m.statistic(formula)
            if method != "Gauss-Newton":
                return value
            means = [jnp.ravel(mean) for mean, _ in m.terms]
            weights = [jnp.broadcast_to(w, jnp.shape(mean)).ravel() for mean, w in m.terms]
            return value, jnp.concatenate(means), jnp.concatenate(weights)

        traced = jax.make_jaxpr(model)(self._start)
        self._program, self._constants = traced.jaxpr, jax.device_put(traced.consts)
        self._value_and_gradient = jax.jit(self._slopes)
        self._newton, self._errors = jax.jit(self._search), jax.jit(self._sigmas)

    def _outputs(self, x: Any, constants: Any) -> Any:
        return jax.core.eval_jaxpr(self._program, constants, x)

    def _value(self, x: Any, constants: Any) -> Any:
        return self._outputs(x, constants)[0]

    def _slopes(self, x: Any, constants: Any) -> Any:
        """In one array, which leaves the device in one copy."""
        return jnp.hstack(jax.value_and_grad(self._value)(x, constants))

    def _hessian(self, x: Any, constants: Any) -> Any:
        """With the value and the gradient."""
        slopes, linear = jax.linearize(lambda y: self._slopes(y, constants), x)
        largest = max(v.aval.size for step in self._program.eqns for v in step.outvars)
        block = max(1, HESSIAN_BLOCK // largest)
        if block >= len(x):
            columns = jax.vmap(linear)(jnp.eye(len(x)))
        else:
            columns = jax.lax.map(linear, jnp.eye(len(x)), batch_size=block)
        return slopes[0], slopes[1:], columns[:, 1:]

    def _step(self, x: Any, constants: Any) -> Any:
        """The statistic, the step, and the distance to the minimum."""
        if self._method == "Newton":
            value, gradient, hessian = self._hessian(x, constants)
            # Absolute eigenvalues make the step go down where the Hessian is not positive.
            curvatures, basis = jnp.linalg.eigh(hessian * np.outer(self._scale, self._scale))
            step = -self._scale * (basis @ ((self._scale * gradient) @ basis / jnp.abs(curvatures)))
        else:
            (value, _, weights), linear = jax.linearize(lambda y: self._outputs(y, constants), x)
            gradient, jacobian, _ = jax.vmap(linear)(jnp.eye(len(x)))
            curvature = 2 * ((jacobian * weights) @ jacobian.T + jnp.diag(self._precision))
            step = -jax.scipy.linalg.solve(curvature, gradient, assume_a="pos")
        return value, step, -gradient @ step / 2

    def _search(self, start: Any, constants: Any) -> Any:
        """The whole fit as one compiled loop. A step that does not help is halved."""

        def advance(state: Any) -> Any:
            x, value, step, distance, count = state
            tried = (x + step, *self._step(x + step, constants))
            kept = (x, value, step / 2, distance)
            pairs = zip(tried, kept, strict=True)
            return *(jnp.where(tried[1] < value, new, old) for new, old in pairs), count + 1

        def goes_on(state: Any) -> Any:
            return ~(state[3] < TOLERANCE) & (state[4] < MAX_NEWTON_STEPS)

        first = (start, jnp.inf, jnp.zeros_like(start), jnp.inf, 0)
        x, value, _, distance, count = jax.lax.while_loop(goes_on, advance, first)
        return jnp.hstack([value, count, distance < TOLERANCE, x])

    def _sigmas(self, x: Any, constants: Any) -> Any:
        factor = jnp.linalg.cholesky(self._hessian(x, constants)[2] / 2)
        inverse = jax.scipy.linalg.solve_triangular(factor, jnp.eye(len(x)), lower=True)
        return jnp.sqrt((inverse**2).sum(0))

    def _quasi_newton(self) -> NDArray[np.float64]:
        """In units of the spreads, until two steps together gain under a tenth of the tolerance."""
        history = [np.inf, np.inf]

        def objective(z: Any) -> Any:
            x = self._start + self._scale * z
            slopes = np.asarray(self._value_and_gradient(x, self._constants))
            return slopes[0], slopes[1:] * self._scale

        def watch(intermediate_result: Any) -> None:
            history.append(intermediate_result.fun)
            if history[-3] - history[-1] < TOLERANCE / 10:
                raise StopIteration

        limits = {"maxfun": MAX_EVALUATIONS, "maxiter": MAX_EVALUATIONS}
        options = {"ftol": 0, "gtol": 0, "maxcor": 20, **limits}
        zero = np.zeros_like(self._start)
        end = minimize(
            objective, zero, jac=True, method="L-BFGS-B", callback=watch, options=options
        )
        converged = end.nfev < MAX_EVALUATIONS
        return np.hstack([end.fun, end.nfev, converged, self._start + self._scale * end.x])

    def fit(self) -> None:
        if self._method == "L-BFGS-B":
            self._end = self._quasi_newton()
        else:
            self._end = np.asarray(self._newton(self._start, self._constants))

    def minimum(self) -> dict[str, Any]:
        value, count, converged, *values = self._end.tolist()
        status = "converged" if converged else "too many evaluations"
        return {"statistic": value, "values": values, "evaluations": int(count), "status": status}

    def errors(self) -> NDArray[np.float64]:
        return np.asarray(self._errors(self._end[3:], self._constants))

    def gradient(self) -> Callable[[int], object]:
        points = [self._start, self._start + 1e-9]
        return lambda k: np.asarray(self._value_and_gradient(points[k % 2], self._constants))
