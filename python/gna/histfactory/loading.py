from gna.histfactory.patches import *
from gna.histfactory.workspace import *
from gna.histfactory.parameters import *
from gna.histfactory.yields import *
import gna
from gna.fitting.terms import total
def load_histfactory(path):
    w = checked_workspace(read_json(path, "workspace"), None)
    n = Nuisances(w)
    seen = [x for c in w.observed.values() for x in c]
    bins = Axis("bin", len(seen))
    mu = Yields(w, n).total(bins)
    data = gna.variable(seen, bins)
    m = gna.Model(mu, data, total([gna.poisson(mu, data, full=True), *n.constraints(), n.normalisation]), n.parameters, fix=n.held)
    m.poi = w.poi
    return m
