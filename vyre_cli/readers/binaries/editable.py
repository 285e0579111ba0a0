"""Following `.pth` files, through which an editable install keeps its files elsewhere."""

import glob
import os
import re
from collections.abc import Iterator

from vyre_cli.readers.binaries.formats import HEAD_BYTES, format_of
from vyre_cli.readers.files import file_extent, read

# setuptools, hatch, scikit-build-core and meson-python each write a module that names the paths.
_FINDER = re.compile(r"import\s+(\w*editable\w*)")
_ABSOLUTE_PATH = re.compile(r"""['"]((?:/|[A-Za-z]:\\\\)[^'"\n]+)['"]""")
_MAPPING = re.compile(r"^MAPPING\b.*", re.M)  # setuptools' packages
_LARGEST_FINDER = 256 * HEAD_BYTES


def find_linked_paths(path: str) -> Iterator[str]:
    """Yield the files and folders that a `.pth` file lets Python import. Some may be missing."""
    head = read(file_extent(path), 0, HEAD_BYTES)
    if format_of(head) or b"\0" in head:  # PyTorch's checkpoints have this suffix too
        return
    site = os.path.dirname(path)
    for line in head.decode("utf-8-sig", "surrogateescape").splitlines():
        if finder := _FINDER.match(line):
            yield from _read_finder(os.path.join(site, f"{finder[1]}.py"))
        elif line.strip() and not line.startswith(("#", "import ", "import\t")):
            yield from _list_importable(os.path.join(site, line.rstrip()))


def _list_importable(folder: str) -> list[str]:
    """List a folder on `sys.path`, without the likes of `.tox` and `cmake-build-debug`."""
    if not os.path.isdir(folder):
        return [folder]
    return sorted(
        entry.path
        for entry in os.scandir(folder)
        if not entry.is_dir()
        or entry.name.isidentifier()
        or entry.name.endswith((".libs", "-info"))
    )


def _read_finder(path: str) -> Iterator[str]:
    """Yield the paths that a finder names and that exist, and the missing ones that it maps.

    If none exists, yield them all. A finder that is missing stands for them.
    """
    if not os.path.isfile(path):
        if not os.path.isdir(path.removesuffix(".py")):
            yield path
        return
    text = read(file_extent(path), 0, _LARGEST_FINDER).decode(errors="surrogateescape")
    named = [p for p in dict.fromkeys(_ABSOLUTE_PATH.findall(text)) if not p.endswith(".py")]
    mapped = _ABSOLUTE_PATH.findall("\n".join(_MAPPING.findall(text)))
    found: list[str] = []
    for each in named:  # a module is named without its suffix
        files = [each] if os.path.exists(each) else glob.glob(f"{glob.escape(each)}.*")
        found += [each] if not files and each in mapped else files
    yield from found or named
