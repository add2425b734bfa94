"""Each rule's stage, wildcards and outputs. Paths are relative to the run's folder."""

from dataclasses import dataclass

TABLES = (
    *("experiments", "runs", "metrics", "curves", "search", "samples", "examples", "gram", "detection"),
    *("constants", "bounds", "gaps", "reconstructions", "ct_images", "certificates", "claims"),
)


@dataclass(frozen=True)
class Rule:
    stage: str
    wildcards: tuple[str, ...]
    outputs: dict[str, str]


def _tables(folder: str, *names: str) -> dict[str, str]:
    return {name: f"{folder}/{name}.parquet" for name in names}


def _trained(folder: str) -> dict[str, str]:
    return {"model": f"{folder}/model.safetensors", "outcome": f"{folder}/outcome.json", **_tables(folder, "curves")}


def _data(folder: str) -> dict[str, str]:
    return {"data": f"{folder}/train.safetensors", "problem": f"{folder}/problem.json"}


_MODEL = ("experiment", "variant", "seed")
_PAIR = ("dataset", "architecture")

RULES = {
    "train_data": Rule("train_data", ("experiment",), _data("data/{experiment}")),
    "test_data": Rule(
        "test_data",
        ("experiment",),
        {"data": "data/{experiment}/test.safetensors", **_tables("data/{experiment}", "samples")},
    ),
    "pretrain": Rule("train", ("experiment", "seed"), _trained("pretrained/{experiment}/seed{seed}")),
    "search_trial": Rule(
        "train", ("experiment", "variant", "trial"), _trained("search/{experiment}/{variant}/trial{trial}")
    ),
    "choose": Rule(
        "choose",
        ("experiment", "variant"),
        {"choice": "search/{experiment}/{variant}/choice.json", **_tables("search/{experiment}/{variant}", "search")},
    ),
    "train": Rule("train", _MODEL, _trained("models/{experiment}/{variant}/seed{seed}")),
    "evaluate": Rule(
        "evaluate",
        _MODEL,
        _tables("evaluations/{experiment}/{variant}/seed{seed}", "metrics", "examples", "gram", "detection"),
    ),
    "bounds_data": Rule("bounds_data", ("dataset",), _data("bounds/{dataset}")),
    "constants": Rule("constants", _PAIR, _tables("bounds/{dataset}/{architecture}", "constants", "bounds")),
    "gaps": Rule("gaps", (*_PAIR, "seed"), _tables("bounds/{dataset}/{architecture}/seed{seed}", "gaps")),
    "reconstruct": Rule(
        "reconstruct", _PAIR, _tables("bounds/{dataset}/{architecture}", "reconstructions", "ct_images")
    ),
    "certificate": Rule("certificate", ("certificate",), _tables("certificates/{certificate}", "certificates")),
    "tables": Rule("tables", (), _tables("tables", *TABLES)),
    "figure": Rule(
        "figure",
        ("figure",),
        {
            "png": "figures/{figure}.png",
            "pdf": "figures/{figure}.pdf",
            "caption": "figures/{figure}.txt",
            "notebook": "notebooks/{figure}.ipynb",
        },
    ),
    "report": Rule("report", (), {"page": "report.html"}),
}
