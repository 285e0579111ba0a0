"""What a scan reads: the files, flags and settings that its command line and the spec name."""

import os
from collections.abc import Iterator

from vyre_cli.commands.scan.compile_commands import read_compile_commands
from vyre_cli.commands.scan.hostcode.nvcc_flags import rebase_flags, split_words, takes_value
from vyre_cli.commands.scan.records import CompileJob, ScanOptions
from vyre_cli.commands.scan.torch_flags import list_torch_flags
from vyre_cli.model.errors import InputError
from vyre_cli.model.location import Location
from vyre_cli.model.spec import ScanSettings, Spec
from vyre_cli.readers.files import file_extent, files_in, relative_path
from vyre_cli.readers.specs import nearest_spec, read_spec
from vyre_cli.sources.build_files import paths_of, written_path

_SOURCE = ".cu"
HEADERS = (".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl", ".inc")
_CODE = (_SOURCE, ".cpp", ".cc", ".cxx", *HEADERS)


class ScanInputs:
    """The spec's `[scan]` applies to paths on the command line too. A `.toml` path is the spec."""

    def __init__(self, options: ScanOptions) -> None:
        self.options, self._paths = options, list(map(relative_path, options.paths))
        named = [] if options.changed else [p for p in self._paths if p.lower().endswith(".toml")]
        if len(named) > 1:
            raise InputError("a scan takes one spec", Location(named[1]))
        self._paths = [path for path in self._paths if path not in named]
        path = named[0] if named else nearest_spec()
        self.spec = read_spec(path) if path else Spec(None)
        if options.targets and self._paths and not (self.spec.scan or named):
            self.spec = Spec(None)  # it is about something else
        self.is_spec_implied = bool(self.spec.location and self._paths and not named)
        self.settings = self.spec.scan or ScanSettings()
        # Whether the scan has all the files that the spec's settings are about.
        takes_paths = bool(named) and not self._names_files()
        self.is_whole = not options.changed and (takes_paths or not self._paths)
        self.files = [self.spec.location.path] if self.spec.location else []  # all that is read
        self.left_out: list[str] = []  # the files of a database that it doesn't compile as CUDA
        self.beside: list[str] = []  # the C++ files and headers in the folders that are scanned
        self.unlisted: list[str] = []  # the sources that the spec's database lacks
        self.skips_unchanged = False  # some of the spec's files are left out, under --changed

    def list_jobs(self) -> list[CompileJob]:
        """Return what to compile, and note what a database has besides."""
        jobs = self._choose_jobs()
        scanned = {os.path.realpath(job.path) for job in jobs}
        self.left_out = [path for path in self.left_out if os.path.realpath(path) not in scanned]
        beside = [] if self.options.changed else self.beside  # an unchanged source may include them
        self.beside = [path for path in beside if os.path.realpath(path) not in scanned]
        if not (self.options.torch or self.settings.torch):
            return jobs
        return [job._replace(flags=(*list_torch_flags(job.flags), *job.flags)) for job in jobs]

    def _choose_jobs(self) -> list[CompileJob]:
        if self.options.changed:
            return self._list_changed_jobs()
        if self._paths:
            by_path = self._group_database_jobs()
            jobs = (job for path in self._paths for job in self._list_jobs_of(path, by_path))
            return list(dict.fromkeys(jobs))
        if not self._names_files():
            problem = "nothing to scan: give .cu files, a folder or a compile_commands.json"
            raise InputError(f"{problem}, or `files` in the [scan] of a spec", self.spec.location)
        return self._list_spec_jobs()

    def _names_files(self) -> bool:
        return bool(self.settings.files or self.settings.compile_commands)

    def _list_changed_jobs(self) -> list[CompileJob]:
        """Return the changed sources, or all if anything else changed: the cache skips the rest."""
        sources = [path for path in self._paths if path.lower().endswith(_SOURCE)]
        if not self._names_files():
            return [self._make_job(path) for path in sources]
        jobs, changed = self._list_spec_jobs(), set(map(os.path.realpath, sources))
        if sources != self._paths or self.options.scans_unchanged:
            return jobs
        chosen = [job for job in jobs if os.path.realpath(job.path) in changed]
        self.skips_unchanged = len(chosen) < len(jobs)
        return chosen

    def _list_spec_jobs(self) -> list[CompileJob]:
        by_path = self._group_database_jobs()
        if not self.settings.files:
            return [job for jobs in by_path.values() for job in jobs]
        jobs: list[CompileJob] = []
        for glob in self.settings.files:
            if not (paths := paths_of(glob)):
                raise InputError(f"`{glob.text}` matches no file", glob.location)
            jobs += (job for path in paths for job in self._list_jobs_of(path, by_path))
        return list(dict.fromkeys(jobs))

    def _group_database_jobs(self) -> dict[str, list[CompileJob]]:
        by_path: dict[str, list[CompileJob]] = {}
        if database := self.settings.compile_commands:
            is_whole = self.is_whole and not self.settings.files
            for job in self._read_database(written_path(database), is_whole=is_whole):
                by_path.setdefault(os.path.realpath(job.path), []).append(job)
        return by_path

    def _read_database(self, path: str, *, is_whole: bool = True) -> list[CompileJob]:
        """Return a database's jobs. Unless `is_whole`, it only gives the flags of other paths."""
        self.files.append(path)
        jobs, left_out = read_compile_commands(path)
        self.left_out += left_out if is_whole else ()
        return [job._replace(flags=(*job.flags, *self._list_flags())) for job in jobs]

    def _list_jobs_of(
        self, path: str, by_path: dict[str, list[CompileJob]]
    ) -> Iterator[CompileJob]:
        if os.path.isdir(path):
            files = [file for file in files_in(path) if file.lower().endswith(_CODE)]
            sources = [
                file
                for file in files
                if file.lower().endswith(_SOURCE) or os.path.realpath(file) in by_path
            ]
            self.beside += map(os.path.abspath, files)
            if not sources:
                database = os.path.join(path, "compile_commands.json")
                hint = f": give {database}" if os.path.isfile(database) else ""
                raise InputError(f"has no {_SOURCE} file{hint}", Location(path))
        elif path.lower().endswith(".json"):
            yield from self._read_database(path)
            return
        elif file_extent(path) and path.lower().endswith(_CODE):
            sources = [path]
        else:
            problem = f"is not a {_SOURCE} file, a folder of them or a compile_commands.json"
            raise InputError(f"{problem}; a binary goes after --binary", Location(path))
        for source in sources:
            if by_path and os.path.realpath(source) not in by_path:
                self.unlisted.append(os.path.abspath(source))
            yield from by_path.get(os.path.realpath(source)) or [self._make_job(source)]

    def _make_job(self, path: str) -> CompileJob:
        return CompileJob(os.path.abspath(path), self._list_flags(), self._find_spec_folder())

    def _find_spec_folder(self) -> str:
        location = self.spec.location if self.spec.scan else None
        return os.path.abspath(os.path.dirname(location.path) if location else "")

    def _list_flags(self) -> tuple[str, ...]:
        """Return the spec's flags and the command line's, each with absolute paths."""
        written = [
            word
            for flag in self.settings.flags
            for word in (split_words(flag) if _holds_two_words(flag) else [flag])
        ]
        of_the_spec = rebase_flags(written, self._find_spec_folder())
        return (*of_the_spec, *rebase_flags(self.options.flags, os.getcwd()))


def _holds_two_words(flag: str) -> bool:
    """Tell `-I include` and `-DA -DB` from `-DNAME=a b`."""
    first, _, rest = flag.partition(" ")
    return rest.startswith("-") or (bool(rest) and takes_value(first))
