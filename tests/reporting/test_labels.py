from deqlab.experiments.shift.labels import labels
from deqlab.experiments.shift.variants import Variant


def labelled(**variants):
    return labels({name: Variant(**settings) for name, settings in variants.items()})


def test_a_label_follows_the_settings_unless_they_say_too_little():
    assert labelled(
        deq={"policy": "equilibrium"},
        shallow={"policy": "fixed", "depth": 2},
        jfb={"policy": "equilibrium", "gradient": {"method": "jacobian_free"}},
        gated={"policy": "equilibrium", "cell": {"width": 3}},
        mine={"policy": "equilibrium", "label": " Ours "},
    ) == {"deq": "DEQ", "shallow": "depth 2", "jfb": "Jacobian-free DEQ", "gated": "gated", "mine": "Ours"}


def test_two_variants_never_share_a_label():
    phantom = {"policy": "equilibrium", "gradient": {"method": "phantom"}}
    assert labelled(a=phantom, b=phantom) == {"a": "phantom-gradient DEQ (a)", "b": "phantom-gradient DEQ (b)"}
