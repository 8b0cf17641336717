"""``python -m fracjax``."""

from fracjax.cli.app import app

app(prog_name="fracjax")
