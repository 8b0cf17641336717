"""Print the lower bounds of all that users install, as pip's constraints."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in [*project["dependencies"], *extras["dask"], *extras["svg"]]:
    if bound := re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", requirement):
        sys.stdout.write(f"{bound[1]}=={bound[2]}\n")
    elif "!=" not in requirement:
        sys.exit(f"{requirement} has no lower bound.")
