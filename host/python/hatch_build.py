"""Puts the component in the wheel. Building it takes Rust; using the wheel does not."""

import os
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ComponentHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        repository = Path(self.root).parents[1]
        subprocess.run(["make", "component"], cwd=repository, check=True)
        component = repository / os.environ.get("CARGO_TARGET_DIR", "target") / "taskstore.wasm"
        build_data["force_include"][str(component)] = "taskstore/taskstore.wasm"
