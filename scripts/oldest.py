"""Print a pip constraint for each dependency that holds it at the lower bound in pyproject.toml."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["dask"]:
    bound = re.match(r"([\w-]+)(?:\[\w+\])?[>=]=([\d.]+)", requirement)
    assert bound, f"{requirement} has no lower bound"
    print(f"{bound[1]}=={bound[2]}")
