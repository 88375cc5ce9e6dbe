import numpy as np
import pytest

import gna

EXPERIMENT = """%!GLoBES
$version = "3.0.0"
nuflux(#beam)<
  @flux_file = "flux.dat"
  @time = 2  @power = 1.5  @norm = 1e7
>
$target_mass = 20
$bins = 10  $emin = 0.5  $emax = 3
$sampling_points = 16  $sampling_min = 0.2  $sampling_max = 4.2
$profiletype = 3  $densitytab = {2.8}  $lengthtab = {800}
energy(#resolution)< @type = 1  @sigma_e = {0.05, 0.1, 0.02} >
cross(#cc)< @cross_file = "cross.dat" >
channel(#appearance)< @channel = #beam : + : m : e : #cc : #resolution >
channel(#survival)< @channel = #beam : - : m : m : #cc : #resolution >
channel(#neutral)< @channel = #beam : + : NOSC_m : NOSC_m : #cc : #resolution >
rule(#electrons)<
  @signal = 0.5@#appearance
  @background = 0.002@#neutral : 0.01@#survival
  @signalerror = 0.05 : 0.03  @backgrounderror = 0.1 : 0.04
  @sys_on_function = "chiSpectrumTilt"  @sys_off_function = "chiNoSysSpectrum"
  @energy_window = 0.7 : 2.7
>
"""


@pytest.fixture
def aedl(tmp_path):
    """Writes a small experiment, with some text replaced and more appended, and gives its path."""
    energies = np.linspace(0, 5, 6)[:, None]
    np.savetxt(tmp_path / "flux.dat", np.c_[energies, (6 - energies) * np.arange(1, 7)])
    logarithms = np.linspace(-4, 2, 7)[:, None]
    np.savetxt(tmp_path / "cross.dat", np.c_[logarithms, (5 + logarithms) / np.arange(5, 11)])

    def written(more="", changes=None, name="small.glb"):
        text = EXPERIMENT
        for old, new in (changes or {}).items():
            assert old in text
            text = text.replace(old, new)
        (path := tmp_path / name).write_text(text + more)
        return path

    return written


@pytest.fixture
def rates(aedl):
    def of(*changes, **options):
        return gna.load_globes(aedl(*changes), **options).prediction["electrons"].data

    return of
