"""Adds vyre's plug-in to pytest, in a Python that has nothing of vyre's installed.

vyre puts this folder on the program's PYTHONPATH, so every Python 3 that it starts runs this file.
"""

import os
import sys

TYPE_CHECKING = False  # importing typing would slow every Python down
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(__file__)
_PLUGIN = "_vyre_pytest"
_MODULES = _PLUGIN, "_vyre_syntax"


class _PluginFinder:
    """Adds the plug-in to pytest's own as soon as those are listed, and then finds its files."""

    def find_spec(self, name: str, path: "Any" = None, *_: object) -> "Any":
        if name not in (*_MODULES, "_pytest.config") or sys.version_info < (3, 9):
            return None
        from importlib import util

        if name in _MODULES:
            return util.spec_from_file_location(name, os.path.join(_HERE, name + ".py"))
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path) for each in others if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec:
            spec.loader = _ConfigLoader(spec.loader)
        return spec


class _ConfigLoader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, config: "Any") -> None:
        self._loader.exec_module(config)
        if hasattr(config, "default_plugins"):
            config.default_plugins += (_PLUGIN,)


def _watch_exceptions(folder: str) -> None:
    import threading  # noqa: F401  # its hook is set only if it is loaded

    with open(os.path.join(_HERE, "_vyre_exceptions.py"), encoding="utf-8") as file:
        exec(file.read() + "_vyre_watch_exceptions(folder)", {"folder": folder})


def _run_hidden_sitecustomize() -> None:
    """Leave `sys.path` as it would have been, and run the file that this one stands before."""
    sys.path[:] = [each for each in sys.path if each != _HERE]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


sys.meta_path.insert(0, _PluginFinder())
if os.environ.get("VYRE_WATCH_FOLDER") and sys.version_info >= (3, 9):
    _watch_exceptions(os.environ["VYRE_WATCH_FOLDER"])
_run_hidden_sitecustomize()
