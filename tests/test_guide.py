import re
from pathlib import Path

import matplotlib.pyplot as plt

from fracjax.report.demo import run_demo

PAGES = (
    "guide.md",
    "uncertainty.md",
    "planes.md",
    "facets.md",
    "networks.md",
    "spacing.md",
    "truncation.md",
    "experiments.md",
    "dfn.md",
)


def test_the_guides_examples_run(tmp_path, monkeypatch):
    docs = Path(__file__).parents[1] / "docs"
    guide = "".join((docs / page).read_text("utf-8") for page in PAGES)
    monkeypatch.chdir(tmp_path)
    run_demo(Path("fracjax-demo"), seed=0)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", guide, re.DOTALL)), names)
    plt.close("all")
    assert names["ranking"].best.name == "lognormal"
    assert names["fj"].fit(names["sample"], names["burr"]).converged
    assert names["result"].n == 10_000
