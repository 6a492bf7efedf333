"""Slipstream for PySpark. `configure` turns the plugin on, and `slipstream.functions` has its SQL functions."""

from slipstream._jars import jar_path
from slipstream._session import configure

__all__ = ["configure", "jar_path"]
