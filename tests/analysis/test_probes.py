from deqlab.analysis.probes import probe_policies
from deqlab.models.unrolled import FixedDepth
from deqlab.solvers import Anderson, Picard
from tests.support.problems import equilibrium

ALL = ["long", "relative_stop", "swapped"]
VALIDATION = {"iterations": 6.6, "state_norm": 4.0}


def test_probes_of_a_deq():
    native = equilibrium(0.5, 10)
    probes = probe_policies(native, ALL, {"class": "deqlab.models.unrolled:FixedDepth", "depth": "auto"}, VALIDATION)
    assert probes["long"].solver == Anderson(tol=0.5, max_iter=40)
    assert probes["relative_stop"].solver == Anderson(tol=0.125, max_iter=10, stop="relative")
    assert probes["swapped"] == FixedDepth(7)
    assert native.solver == Anderson(tol=0.5, max_iter=10)


def test_probes_of_a_stack():
    solver = {"method": "picard"}
    deq = {"class": "deqlab.models.equilibrium:Equilibrium", "solver": solver, "backward": solver}
    probes = probe_policies(FixedDepth(7), ALL, deq, VALIDATION)
    assert (probes.keys(), probes["long"], probes["swapped"].solver) == ({"long", "swapped"}, FixedDepth(28), Picard())
    assert probe_policies(FixedDepth(7), [], deq, VALIDATION) == {}
