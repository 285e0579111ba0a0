"""Whether the driver finds and accepts an image for the GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vyre_cli.analysis.driver_names import name_driver, name_oldest_driver
from vyre_cli.analysis.image_selection import effective_driver, runs_on
from vyre_cli.analysis.terms import vague
from vyre_cli.model.cuda import (
    FIRST_CUDA_WITH_SUFFIX,
    INSUFFICIENT_DRIVER,
    INSUFFICIENT_LOADER_VERSION,
    INVALID_DEVICE_FUNCTION,
    INVALID_IMAGE,
    INVALID_PTX,
    INVALID_SOURCE,
    JIT_COMPILATION_DISABLED,
    JIT_COMPILER_NOT_FOUND,
    LARGE_PARAMETERS_CUDA,
    NO_BINARY_FOR_GPU,
    NOT_FOUND,
    UNSUPPORTED_PTX_VERSION,
)
from vyre_cli.model.device import Device, cc, last_cuda_of
from vyre_cli.model.findings import Finding
from vyre_cli.model.image import Image, ImageSelection
from vyre_cli.model.text import dotted
from vyre_cli.rules.base import REBUILD, Fix, FixContext, Flag, Rule, Violation
from vyre_cli.rules.fixes import guard_from_capability
from vyre_cli.rules.launch import Launch
from vyre_cli.rules.rebuilds import (
    add_architecture,
    is_for_newer_gpus,
    newest_toolkit,
    propose_older_toolkit,
    vary_compression,
)


class LoadRule(Rule):
    """A rule that needs no launch, so that it also serves the load check of a whole file."""

    key = "kernel"

    seen_by_loading = True

    def check(self, launch: Launch) -> Iterator[Violation]:
        if launch.kernel.selection:
            yield from self.check_selection(launch.kernel.selection, launch.device)

    def check_selection(self, selection: ImageSelection, device: Device) -> Iterator[Violation]:
        raise NotImplementedError

    def remedies(self, selection: ImageSelection, device: Device) -> Iterator[Fix]:
        """Propose fixes, the simplest first. The first that passes the load rules is offered."""
        return vary_compression(selection, add_architecture(selection, device, cc(device)))

    def fixes(self, context: FixContext) -> Iterator[Fix]:
        if selection := context.launch.kernel.selection:
            yield from self.remedies(selection, context.launch.device)


class NoKernelImage(LoadRule):
    """The binary holds no code for this kernel that the GPU can run.

    A cubin runs on its own major version at the same or a higher minor. A cubin with an `a` suffix,
    such as sm_90a, runs only on that architecture. A Jetson runs only cubins of its own
    architecture, except that Orin runs sm_80 and sm_86 from CUDA 13.2 on. PTX is compiled for any
    later GPU. The driver takes one image from a fatbin, so a kernel that is missing from it doesn't
    load, even if other images have it. If no cubin of an `-rdc` program fits, the driver links the
    program again, provided that each object has code that fits.
    """

    name = "no-kernel-image"
    errors = (
        *(NO_BINARY_FOR_GPU, INVALID_DEVICE_FUNCTION, INVALID_IMAGE, INVALID_SOURCE, NOT_FOUND),
        *(INVALID_PTX, JIT_COMPILER_NOT_FOUND, JIT_COMPILATION_DISABLED),
    )
    message = "no code for {required}: built for {available}{more}"
    question = "code for {available} loads on {required}"
    advice = "Add a `-gencode` flag for this GPU, or `exclude` a kernel that is never called on it."
    if_called = "won't load"
    advice_without_spec = (
        "Install a build that supports this GPU, or rebuild with a `-gencode` flag for it."
    )
    advice_for_callers = "install a build of {library} that has code for {required}"

    def refuse_jit(self, image: Image, device: Device, variable: str) -> Finding:
        """Return the finding for PTX that fits the GPU, in a program that forbids compiling it."""
        violation = Violation(True, required=f"sm_{cc(device)}", available=[image.arch])
        message = f"no cubin for {{required}}, and {variable} forbids compiling {{available}}"
        finding = self.finding(violation.saying(message), None)
        return replace(finding, fixes=("build a cubin for this GPU, or unset the variable",))

    def check_forced_jit(
        self, images: Sequence[Image], device: Device, variable: str = "CUDA_FORCE_PTX_JIT"
    ) -> Finding | None:
        """Check a module in a program that has the driver pass over every cubin."""
        cubins = sorted({image.arch for image in images if image.kind == "cubin"})
        others = (image for image in images if image.kind != "cubin")
        if not cubins or any(i.kind != "ptx" or runs_on(i, device) for i in others):
            return None
        violation = Violation(True, required=f"sm_{cc(device)}", available=cubins)
        message = f"no PTX for {{required}}, and {variable} forbids using {{available}}"
        finding = self.finding(violation.saying(message), None)
        return replace(finding, fixes=("add PTX to the build, or unset the variable",))

    def doubt_jit(self, image: Image, device: Device, forcing: str, disabling: str) -> Finding:
        """Return the finding for a cubin and PTX that both fit, and are each forbidden."""
        why = f"{forcing} forbids the cubin and {disabling} the PTX; which wins is not documented"
        violation = Violation(vague(why), required=f"sm_{cc(device)}", available=[image.arch])
        return self.finding(violation, None)

    def check_selection(self, selection: ImageSelection, device: Device) -> Iterator[Violation]:
        missing = selection.image is None and selection.invalid_target is None
        yield Violation(
            vague(selection.unknown_reason) if selection.unknown_reason else missing,
            required=f"sm_{cc(device)}",
            available=list(selection.available),
        ).saying(more=selection.absence and f"; {selection.absence}")

    def remedies(self, selection: ImageSelection, device: Device) -> Iterator[Fix]:
        if newer := selection.written_for:
            text = (
                f"exclude it unless it is called on this GPU: it is written for sm_{newer} or later"
            )
            yield Fix("exclude", text)
            return
        fixes = super().remedies(selection, device)
        if selection.lacks_kernel:
            text = f"compile the kernel for sm_{cc(device)} too, or exclude it if it isn't called"
            yield next(fixes)._replace(text=text)
        yield from fixes

    def fixes(self, context: FixContext) -> Iterator[Fix]:
        launch = context.launch
        selection = launch.kernel.selection
        if selection and (newer := selection.written_for):
            yield guard_from_capability(launch.config, divmod(newer, 10))._replace(kind="exclude")
        elif not is_for_newer_gpus(launch):
            yield from super().fixes(context)


class DriverTooOld(LoadRule):
    """The image that fits the GPU needs a newer driver.

    A cubin needs a driver for at least its toolkit's major version, and PTX needs one for at least
    the release that its version came with. A zstd-compressed fatbin, nvcc's default since 13.0,
    needs a driver for CUDA 12.4. Data-centre GPUs and Jetsons can get a newer CUDA version from the
    cuda-compat package: give that version as `--driver`.
    """

    name = "driver-too-old"
    flags = (Flag.DRIVER,)
    errors = (
        *(UNSUPPORTED_PTX_VERSION, INSUFFICIENT_DRIVER, INSUFFICIENT_LOADER_VERSION),
        *(INVALID_IMAGE, INVALID_SOURCE, INVALID_PTX),
    )
    message = "{reason} needs {oldest_driver}, but this driver is for CUDA {actual}"
    question = "a driver for CUDA {actual} loads it"
    advice = "Update the driver, or build with a toolkit that is no newer than the driver."
    advice_for_callers = "a driver for CUDA {required}, or a build of {library} for CUDA {actual}"

    def check_runtime(self, major: int, device: Device) -> Finding | None:
        """Check a program's runtime, which needs a driver for its own major version."""
        driver, needed = effective_driver(device), (major, 0)
        if not driver or driver >= needed:
            return None
        violation = Violation(True, required=dotted(needed), actual=dotted(driver)).saying(
            reason=f"the runtime of CUDA {major}", oldest_driver=name_oldest_driver(needed, device)
        )
        fix = f"update to {name_driver(needed, device)}, or use a build for CUDA {driver[0]}"
        return replace(self.finding(violation, None), fixes=(fix,))

    def check_selection(self, selection: ImageSelection, device: Device) -> Iterator[Violation]:
        driver, needed = effective_driver(device), selection.driver_needed
        if driver:
            too_old = bool(needed and needed > driver)
            yield Violation(
                vague(selection.driver_unknown_reason)
                if selection.driver_unknown_reason and not too_old
                else too_old,
                required=needed and dotted(needed),
                actual=dotted(driver),
            ).saying(
                reason=selection.driver_reason,
                oldest_driver=needed and name_oldest_driver(needed, device),
            )

    def remedies(self, selection: ImageSelection, device: Device) -> Iterator[Fix]:
        image, needed = selection.image, selection.driver_needed
        assert image and needed
        if image.kind == "cubin" and needed == LARGE_PARAMETERS_CUDA:  # no rebuild shrinks those
            yield Fix("driver", f"update to {name_driver(needed, device)}")
            return
        can_update = needed <= (last_cuda_of(device) or needed)
        update = f"update to {name_driver(needed, device)}, or " if can_update else ""
        for fix in propose_older_toolkit(selection, device):
            yield fix._replace(text=update + fix.text)


class InvalidPtxTarget(LoadRule):
    """The PTX names no real architecture in its `.target`, so no driver compiles it."""

    name = "invalid-ptx-target"
    errors = (INVALID_PTX,)
    message = "the PTX's .target is not a real architecture: {available}"
    advice = "Generate the PTX for an architecture that `vyre targets` lists."

    def check_selection(self, selection: ImageSelection, device: Device) -> Iterator[Violation]:
        invalid = Violation(
            selection.invalid_target is not None, target_sm=selection.invalid_target
        )
        yield invalid.saying(available=list(selection.available))

    def remedies(self, selection: ImageSelection, device: Device) -> Iterator[Fix]:
        fix = add_architecture(selection, device, cc(device))
        yield fix._replace(text=f".target sm_{cc(device)} ({REBUILD})", replaces=True)


class InvalidPtx(LoadRule):
    """The PTX that the GPU takes doesn't compile, so none of its kernels loads.

    The driver compiles the whole module at once, so one kernel with too much static shared memory
    or too many parameters stops the others too. vyre finds those two errors by reading the PTX. To
    find others it needs `ptxas`. A load check runs `ptxas` on a PTX file, but on PTX inside a
    fatbin only with `--assemble`.
    """

    name = "invalid-ptx"
    errors = (INVALID_PTX,)
    message = "{image} doesn't compile for {required}{where}: {message}"
    advice = "Correct the PTX, or the code that generates it."

    def check_selection(self, selection: ImageSelection, device: Device) -> Iterator[Violation]:
        if selection.image and (fault := selection.ptx_fault):
            yield Violation(True, message=fault.message, line=fault.line).saying(
                image=selection.image.arch,
                required=f"sm_{cc(device)}",
                where=f", at line {fault.line}" if fault.line else "",
            )

    def remedies(self, selection: ImageSelection, device: Device) -> Iterator[Fix]:
        return iter(())  # a cubin from the same source would not build either


class WrongImage(Rule):
    """The driver would pick an image that `requires.image` doesn't list.

    From any other image, a kernel behind `#if __CUDA_ARCH__` loads and launches as an empty stub.
    `sm_80+` means every image that is built for sm_80 or later.
    """

    name = "wrong-image"
    key = "requires.image"
    passes_on_newer_gpus = True
    message = "the kernel needs {required}, and the driver takes {taken}"
    question = "the image is one of {required}"
    advice = "Build for the required architecture, or guard the launch with `when`."

    def check(self, launch: Launch) -> Iterator[Violation]:
        required, selection = list(launch.config.requires.image), launch.kernel.selection
        if required and not selection:
            yield Violation(vague("no binary is given"), required=required, available=[])
        elif required and selection and (image := selection.image):
            right = any(_is_one_of(image, arch) for arch in required)
            yield Violation(
                not right, required=required, available=list(selection.available)
            ).saying(taken=image.arch)

    def fixes(self, context: FixContext) -> Iterator[Fix]:
        device, selection = context.launch.device, context.launch.kernel.selection
        assert selection
        for arch in context.launch.config.requires.image:
            number = str(cc(device)) if arch.endswith("+") else arch.rpartition("_")[2]
            sm, suffix = int(number.rstrip("af")), number.lstrip("0123456789")
            if not suffix or newest_toolkit(device, sm) >= FIRST_CUDA_WITH_SUFFIX["a"][0]:
                yield add_architecture(selection, device, sm, suffix)


def _is_one_of(image: Image, arch: str) -> bool:
    """Tell whether an image is for an architecture.

    PTX takes the same `#if` branches as its cubin.
    """
    if arch.endswith("+"):
        return image.sm >= int(arch.removeprefix("sm_").removesuffix("+"))
    return arch in (image.arch, f"sm_{image.sm}{image.suffix}")
