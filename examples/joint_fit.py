"""JUNO and Daya Bay in one fit: the first measures the solar parameters, the second the others.

    python examples/joint_fit.py --spectrum FILE [--nonlinearity FILE] [--flux-ratio FILE]

docs/juno.md describes JUNO's three tables.
"""

import argparse

import gna
from gna.models import dayabay, juno

SHARED = ("sin2_theta12", "sin2_theta13", "dm2_21", "dm2_31")


def join(far: gna.Model) -> gna.Model:
    """A JUNO model together with Daya Bay, in terms of JUNO's oscillation parameters."""
    sin2_12, sin2_13, dm2_21, dm2_31 = shared = [far.parameters[name] for name in SHARED]
    for parameter in shared:
        parameter.fixed = False
    # Daya Bay alone takes the solar parameters from other experiments. As pull terms rather than
    # in its covariance, those constraints go when the parameters are replaced.
    near = dayabay.build(pulls=["solar"]).replace(
        {
            "sin2_2theta12": 4 * sin2_12 * (1 - sin2_12),
            "sin2_2theta13": 4 * sin2_13 * (1 - sin2_13),
            "dm2_21": dm2_21,
            "dm2_32": dm2_31 - dm2_21,
        }
    )
    return far + near


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit JUNO and Daya Bay together.")
    parser.add_argument("--spectrum", required=True)
    parser.add_argument("--nonlinearity")
    parser.add_argument("--flux-ratio")
    try:
        model = join(juno.build_measured(**vars(parser.parse_args())))
    except gna.Error as error:
        parser.error(str(error))
    result = model.fit()
    print(f"{model.name}: chi2 = {result.statistic:.2f}, {result.status}")
    for name in SHARED:
        print(f"{name:<14}{result.values[name]:<12.5g} +/- {result.errors[name]:.2g}")


if __name__ == "__main__":
    main()
