"""JUNO and Daya Bay in one fit: the first measures the solar parameters, the second the others.

    python examples/joint_fit.py --spectrum FILE [--nonlinearity FILE] [--flux-ratio FILE]

docs/juno.md describes JUNO's three tables.
"""

import argparse

import gna
from gna.models import dayabay, juno

SHARED = ("sin2_theta12", "sin2_theta13", "dm2_21", "dm2_31")


def join(far: gna.Model) -> gna.Model:
    """A JUNO model together with Daya Bay, on one set of oscillation parameters."""
    # Each model takes from other experiments what it does not measure. The sum drops that.
    return far + dayabay.build()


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
