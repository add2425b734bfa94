"""The field's terms and the config's keys, in plain words. The Snakefile imports this, so it needs no pandas."""

import re
from collections.abc import Mapping
from typing import Any

from deqlab.config.training import Training

# A term is explained where the page first uses it. Its pattern finds it, and its sentence marks it with asterisks.
GLOSSARY = {
    r"random depth": "*Random depth* trains with a random number of layers.",
    r"untied": "An *untied* network has other weights in each layer.",
    r"our solver": "*Our solver* shrinks its ridge with the residual.",
    r"phantom": "A *phantom gradient* passes through a few damped steps at the end only.",
    r"Jacobian-free": "A *Jacobian-free* gradient passes through the last step only.",
    r"truncated": "A *truncated* gradient passes through the last few layers only.",
    r"implicit.gradient": "The *implicit gradient* is the exact one at the equilibrium.",
    r"settling": "A *settling* model is trained with a penalty that helps it converge.",
    r"progressive loss": "The *progressive loss* also trains on from a random number of iterations.",
    r"deep supervision": "*Deep supervision* updates the weights after each of several segments of iterations.",
    r"converg": "A solve *converges* if it meets its tolerance within its iteration limit.",
    r"backward solve": "A *backward solve* finds a DEQ's gradient.",
    r"pretrain": "*Pretraining* is a first phase at a fixed depth.",
    r"plain iteration": "*Plain iteration* feeds the layer its own output, as often as the *budget* allows.",
    r"Anderson|Broyden": "*Anderson's* and *Broyden's* solvers combine earlier outputs, to converge sooner.",
    r"path independence": "*Path independence* is the cosine between the states reached from two starts.",
    r"\bGram\b|deviation": "An input's *Gram deviation* is how far products of the network's inner values lie outside "
    "their range on the training set, *pooled* over all steps or *per step*. Liang et al. pool a DEQ's.",
    r"AUROC": "*AUROC* is the chance of ranking a shifted input as less familiar.",
    r"spurious": "A *spurious* equilibrium is unlike those that unshifted inputs reach.",
    r"\bCT\b": "*CT*, computed tomography, rebuilds an image from its X-ray projections.",
    r"CT loss": "The *CT loss* is the mean absolute error of a pixel, on a scale from 0 to 1.",
    r"cross-entropy": "*Cross-entropy* is a classifier's loss, in nats.",
    r"\bgap\b": "The *gap* lies between the losses on new examples and on the N training examples.",
    r"contractive": "A *contractive* layer brings any two states closer; *monotone* and *gradient descent* are two "
    "more such architectures.",
    r"told too": "*Told too little* or *too much*, a model is given a weaker or stronger blur than the true one.",
    r"\bcycles\b": "With *cycles*, some of a maze's walls are opened.",
    r"\brestored\b": "A *restored* digit is blurred, and then given back the contrast that it lost.",
    r"PSNR": "*PSNR* measures an image's quality in decibels: 6 dB more means half the error.",
    r"back-projection": "*Filtered back-projection* is the classic reconstruction, which learns nothing.",
    r"least squares": "*Constrained least squares* finds the allowed image that best fits the projections.",
    r"certified risk": "The *certified risk* is the most that the mean loss on new examples can be.",
    r"\bADMM\b": "*ADMM* is a fast way to iterate towards the best image with no negative pixel.",
    r"Wiener": "The *Wiener filter* is the best linear way to undo a known blur, given the training images' mean and "
    "covariance. A *ridge filter* lacks those.",
    r"mixup": "*Mixup* trains on blends of two examples and of their labels.",
    r"vacuous": "A *vacuous* bound exceeds the largest possible loss: it is true, and says nothing.",
    r"certified bound": "The *certified* bound is our form: its constants hold for all weights, and a logarithm in it "
    "has a factor √N more than in our reading of Wu Fung and Berkels', whose constants are maxima over random weights.",
    r"network and prior|data-free": "The *prior* is a distribution of weights fixed beforehand: *data-free*, or "
    "*learned* on examples that the certificate then cannot use.",
    r"hold-out": "A *hold-out bound* simply tests one network on examples that it has not seen.",
    r"\bKL\b": "*KL* is the distance, in nats, from the learned distribution to the prior.",
    r"edge features": "*Edge features* are fixed, and use no data.",
}
_WORDS = {
    "lr": "learning rate",
    "train": "training",
    "pretrain": "pretraining",
    "backward": "backward solver",
    "tol": "tolerance",
    "max_iter": "iteration limit",
    "stop": "stopping rule",
    "at_cap": "iterate kept at the limit",
    "ridge_mode": "kind of ridge",
    "advance": "loss after its steps",
    "warmup_steps": "warm-up steps",
    "decay_after_warmup": "decay only after the warm-up",
    "clip_norm": "gradient clipping",
    "penalty": "state penalty",
    "patience": "early-stopping patience",
    "ema": "weight averaging",
    "n_samples": "training examples",
    "delta": "failure probability",
    "gram": "Gram statistics",
    "class": "kind",
    "mnist": "MNIST",
    "adam": "Adam",
    "adamw": "AdamW",
    "anderson": "Anderson",
    "broyden": "Broyden",
    "picard": "plain iteration",
    "jacobian_free": "Jacobian-free",
    "row_sums": "row sums of the products",
    "triangle": "every product",
}
_OF_A_METHOD = {"picard": (), "broyden": ("memory",), "anderson": ("memory", "ridge", "ridge_mode", "mixing")}


def plain(value: Any) -> str:
    """Write a key of the config, or a value, as words. Of a class, only its name is kept."""
    if isinstance(value, Mapping):
        given = {key: item for key, item in value.items() if item not in (None, {}, [])}
        return ", ".join(
            f"{plain(key)} ({plain(item)})" if isinstance(item, Mapping | list) else f"{plain(key)} {plain(item)}"
            for key, item in given.items()
        )
    if isinstance(value, list):
        return ", ".join(map(plain, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}"
    name = re.sub(r"\b[a-zA-Z_][\w.]*:(?=\w)", "", str(value))
    return re.sub(r"\w+", lambda word: _WORDS.get(word[0], word[0].replace("_", " ")), name)


def training_text(settings: Training) -> str:
    """Write the settings of a training that have an effect."""
    given = {key: value for key, value in settings.model_dump().items() if value or key == "decay_after_warmup"}
    unused = set() if settings.schedule == "step" else {"decay_every_epochs", "decay_factor"}
    if given.pop("keep") == "best":
        given["checkpoint"] = "chosen on validation data"
    if settings.segments == 1:
        unused |= {"segments", "test_segments"}
    if not settings.warmup_steps or settings.schedule == "constant":
        unused.add("decay_after_warmup")
    start = plain(given.pop("optimizer"))
    return f"{start}, with {plain({key: value for key, value in given.items() if key not in unused})}"


def solver_text(solver: Mapping[str, Any]) -> str:
    """Write the settings of a solver that its method reads."""
    keys = ("tol", "stop", "max_iter", "at_cap", *_OF_A_METHOD[solver["method"]])
    return f"{plain(solver['method'])}, with {plain({key: solver[key] for key in keys})}"


def explanations(text: str, given: set[str]) -> list[str]:
    """Return the glossary's sentences for the terms in `text` that are not yet `given`, and add those."""
    new = [line for term, line in GLOSSARY.items() if line not in given and re.search(term, text, re.IGNORECASE)]
    given.update(new)
    return new
