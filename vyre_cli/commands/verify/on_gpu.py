"""Running the trials on a GPU. This is the only place where vyre launches a kernel."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from vyre_cli.commands.verify.call_trials import plan_calls
from vyre_cli.commands.verify.image_trials import native
from vyre_cli.commands.verify.kernels import PLAIN, SYMBOL, loadable, ptx_build
from vyre_cli.commands.verify.launch_trials import plan_trials
from vyre_cli.commands.verify.records import (
    CallAnswer,
    CallTrial,
    DriverAnswer,
    GpuTrials,
    KernelTrials,
    TestKernel,
)
from vyre_cli.commands.verify.scene import Scene
from vyre_cli.live.context import Context
from vyre_cli.live.driver import DriverError, MissingCallError, call
from vyre_cli.live.function import Function
from vyre_cli.model.cuda import COOPERATIVE_LAUNCH_TOO_LARGE, LOG_FILE_VARIABLE
from vyre_cli.model.gpu import Gpu
from vyre_cli.model.kernel import DriverOccupancy
from vyre_cli.model.progress import Progress
from vyre_cli.model.shape import Shape

_BLOCK_RUNS = (0, COOPERATIVE_LAUNCH_TOO_LARGE)
_MOST_LOGGED_BYTES = 1000


@contextmanager
def keep_driver_log() -> Iterator[None]:
    """Have the driver log to a file of vyre's, unless the user has one. Enter it before cuInit."""
    with ExitStack() as cleanup:
        if not os.environ.get(LOG_FILE_VARIABLE):
            folder = tempfile.TemporaryDirectory(prefix="vyre-", ignore_cleanup_errors=True)
            os.environ[LOG_FILE_VARIABLE] = os.path.join(cleanup.enter_context(folder), "log")
            cleanup.callback(os.environ.pop, LOG_FILE_VARIABLE)
        yield


class _Refusal:
    """Catches a `DriverError`, and keeps its code with what the driver logged meanwhile."""

    code, log = 0, ""

    def __enter__(self) -> "_Refusal":
        self._path = os.environ.get(LOG_FILE_VARIABLE, "")
        self._start = os.path.getsize(self._path) if os.path.isfile(self._path) else 0
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if isinstance(error, DriverError):
            self.code = error.code
            if os.path.isfile(self._path):
                with open(self._path, "rb") as file:
                    file.seek(self._start)
                    self.log = file.read(_MOST_LOGGED_BYTES).decode(errors="replace").strip()
        return bool(self.code)


def run_trials(gpu: Gpu, progress: Progress | None) -> GpuTrials:
    device, kernels = gpu.device, []
    with ExitStack() as cleanup:
        context = Context(device, cleanup)
        trials = plan_trials(device)
        with context.current():
            context_bytes = _measure_context(gpu)
            for done, (test_kernel, shapes) in enumerate(trials):
                if progress:
                    progress(f"{device.target}: {test_kernel.family}", done, len(trials))
                kernels.append(try_kernel(context, test_kernel, shapes))
            code = loadable([ptx_build(native(device), PLAIN)])
            calls = tuple(_try_call(context, code, trial) for trial in plan_calls(device))
    version = gpu.management and gpu.management.driver_version
    return GpuTrials(device, version, tuple(kernels), calls, context_bytes)


def _measure_context(gpu: Gpu) -> int | None:
    """Return what a new context has taken of the memory that was free before it."""
    before = (gpu.management and gpu.management.memory_free_bytes) or gpu.device.memory_bytes
    with suppress(DriverError, MissingCallError):
        return max((before or 0) - int(call("cuMemGetInfo")), 0)
    return None


def _try_call(context: Context, code: bytes, trial: CallTrial) -> CallAnswer:
    answer = None
    try:
        with Scene(context.load(code)) as scene:
            with _Refusal() as refusal:
                scene.play(trial)
            answer = CallAnswer(trial, refusal.code, refusal.log)
    except (DriverError, MissingCallError) as error:  # a failure to clean up changes no answer
        return answer or CallAnswer(trial, 0, why_untried=error.message)
    return answer


def try_kernel(context: Context, test_kernel: TestKernel, shapes: list[Shape]) -> KernelTrials:
    with _Refusal() as refusal:
        function = context.function(context.load(loadable(test_kernel.builds)), SYMBOL)
    if refusal.code:
        answer = DriverAnswer(shapes[0], refusal.code, log=refusal.log)
        return KernelTrials(test_kernel, None, (answer,))
    size = test_kernel.builds[0].resources.parameter_bytes
    return KernelTrials(
        test_kernel, function.attributes, tuple(_answer(function, s, size) for s in shapes)
    )


def _answer(function: Function, shape: Shape, parameter_bytes: int) -> DriverAnswer:
    observed = DriverOccupancy()
    with ExitStack() as opt_ins:  # a failure to take them back is no answer to this launch
        with _Refusal() as refusal:
            opt_ins.enter_context(function.opted_in(shape))
            function.launch(shape, parameter_bytes)
        if refusal.code in _BLOCK_RUNS or shape.non_portable_cluster:
            with suppress(DriverError):  # the missing figure is then a disagreement
                observed = function.residency(shape)
    return DriverAnswer(shape, refusal.code, observed, refusal.log)
