"""Runs each notebook, as ``pytest notebooks``. The paper's needs ``$FRACJAX_PAPER_DATA``."""

import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("*.ipynb")), ids=lambda x: x.stem
)
def test_a_notebook_runs_quietly_and_shows_tables_and_figures(path, tmp_path, monkeypatch):
    if "paper" in path.stem and not Path(os.environ.get("FRACJAX_PAPER_DATA", "absent")).is_dir():
        pytest.skip("$FRACJAX_PAPER_DATA names no folder with the paper's maps")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    assert {"text/html", "image/png"} <= {kind for x in outputs for kind in x.get("data", ())}
