"""Puts the jars in the package. It builds them with Maven, unless SLIPSTREAM_JARS names a folder that has them."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MAVEN_OPTIONS = "-B -q -Dmaven.test.skip -Pspark-3.5 -pl plugin,plugin/spark-3.5 -am package".split()


class JarsHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        project = Path(self.root)
        if (project / "PKG-INFO").exists():
            return  # A source distribution has the jars already.
        given = os.environ.get("SLIPSTREAM_JARS")
        folder = Path(given) if given else build_jars(project.parent)
        package = "src/slipstream" if self.target_name == "sdist" else "slipstream"
        for artifact in ("slipstream", "slipstream-shuffle"):
            for scala in ("2.12", "2.13"):
                name = f"{artifact}_{scala}-{self.metadata.version}.jar"
                build_data["force_include"][str(folder / name)] = f"{package}/jars/{name}"


def build_jars(clone: Path) -> Path:
    maven = shutil.which("mvn")
    if maven is None:
        raise RuntimeError(
            "Building Slipstream's jars needs Maven and a JDK 17 or later, and there is no mvn on the PATH. "
            "On Debian or Ubuntu, run: sudo apt-get install maven openjdk-17-jdk-headless"
        )
    subprocess.run([maven, *MAVEN_OPTIONS], cwd=clone, check=True)
    return clone / "plugin" / "target"
