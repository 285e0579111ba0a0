"""The GPUs of this machine, as each of the program's processes numbers them."""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace

from vyre_cli.model.cuda import LOG_FILE_VARIABLE
from vyre_cli.model.device import Device
from vyre_cli.model.errors import InputError

_NUMBERING = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
_MAKER, _VARIANT = re.compile(r"^((NVIDIA|Tesla|GeForce) )+"), re.compile(r"(-| \d+GB\b).*")


class RealGpus:
    """GPUs of one model are one target. The driver is asked in a child, so vyre holds no GPU."""

    def __init__(self) -> None:
        self._listings: dict[tuple[str | None, ...], list[Device]] = {}
        self._models: dict[Device, Device] = {}
        self.first = self.list_visible(os.environ)[0]

    def list_visible(self, environment: Mapping[str, str]) -> list[Device]:
        if (key := tuple(map(environment.get, _NUMBERING))) not in self._listings:
            self._listings[key] = list(map(self._name_model, _ask_driver(environment)))
        return self._listings[key]

    def _name_model(self, device: Device) -> Device:
        model = replace(device, target="", _ordinal=None)
        if model not in self._models:
            name = _MAKER.sub("", device.name)
            taken = {each.target for each in self._models.values()}
            choices = (_VARIANT.sub("", name), name, f"{name} ({len(taken) + 1})")
            target = next(f"this {each}" for each in choices if f"this {each}" not in taken)
            self._models[model] = replace(model, target=target)
        return self._models[model]


def _ask_driver(numbering: Mapping[str, str]) -> list[Device]:
    environment = {name: value for name, value in os.environ.items() if name not in _NUMBERING}
    environment |= {name: numbering[name] for name in _NUMBERING if name in numbering}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    for name in "CUDA_INJECTION64_PATH", LOG_FILE_VARIABLE:  # which are for the program
        environment.pop(name, None)
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        env=environment,
        cwd="/",  # -m would otherwise prefer the user's modules
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines() or ["the driver crashed"]
        raise InputError(f"`vyre watch` needs a GPU: {said[-1]}")
    devices: list[Device] = pickle.loads(done.stdout)
    return devices


if __name__ == "__main__":
    from vyre_cli.live.driver import AbsentError
    from vyre_cli.live.gpus import gpus

    try:
        sys.stdout.buffer.write(pickle.dumps([gpu.device for gpu in gpus()]))
    except AbsentError as error:
        sys.exit(f"{error.problem}. `vyre run -t GPU -- COMMAND` needs none")
    except InputError as error:
        sys.exit(error.message)
