"""`vyre explain`: sorting its arguments into rules, errors and files to check."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from vyre_cli.analysis.error_matching import ErrorMatcher
from vyre_cli.analysis.log_facts import FactLine, find_files
from vyre_cli.analysis.versions import capability, parse_driver
from vyre_cli.model.error_messages import ErrorMatch, LogFacts
from vyre_cli.model.errors import InputError, suggest
from vyre_cli.model.location import Location
from vyre_cli.model.text import shorten
from vyre_cli.readers.catalog import architecture_name, architectures
from vyre_cli.readers.files import relative_path
from vyre_cli.readers.gpu_reports import find_driver, find_gpus
from vyre_cli.readers.logs import cuda_errors, log_lines
from vyre_cli.rules.causes import CAUSES
from vyre_cli.rules.loading import DriverTooOld

# What is meant as a file though there is none. cuda.bindings prints CUresult.CUDA_ERROR_NOT_FOUND.
_PATH = re.compile(r"\S*[/\\]\S*|\S*\.(?!cudaError|CUDA_ERROR_)[A-Za-z]\w*(\.\d+)*")
_SOURCE = re.compile(r"(?i:\.cu)$|(?:^|[/\\])compile_commands\.json$")


class ExplainQuery(NamedTuple):
    rules: list[str]
    typed: list[list[ErrorMatch]]  # the errors of each message that was typed
    logged: list[ErrorMatch]
    facts: LogFacts
    paths: list[str]
    notices: list[str]
    log: str | None
    nvcc_flags: Sequence[str] = ()

    @property
    def sources(self) -> list[str]:
        return list(filter(_SOURCE.search, self.paths))

    @property
    def matches(self) -> list[ErrorMatch]:
        return [match for matches in [*self.typed, self.logged] for match in matches]


def parse_query(arguments: Sequence[str], log: str | None) -> ExplainQuery:
    rules, paths, words = [], [], []
    nvcc_flags: Sequence[str] = ()
    if any(_SOURCE.search(each) and os.path.isfile(each) for each in arguments):
        from vyre_cli.commands.scan.hostcode.nvcc_flags import split_paths_and_flags

        arguments, nvcc_flags = split_paths_and_flags(arguments)
    for argument in arguments:
        name = argument.strip(" []").lower().replace("_", "-")
        if name in CAUSES and not os.path.isfile(argument):
            rules.append(name)
        elif os.path.lexists(argument) or _PATH.fullmatch(argument):
            paths.append(argument)
        else:
            words.append(argument)
    log = log if log in (None, "-") else relative_path(log or "")
    query = ExplainQuery(
        rules=rules,
        typed=[],
        logged=[],
        facts=LogFacts(),
        paths=paths,
        notices=[],
        log=None if log == "-" else log,
        nvcc_flags=nvcc_flags,
    )
    query = _read_words(words, query) if words else query
    return query if log is None else _read_log(log, query)


def _read_words(words: list[str], query: ExplainQuery) -> ExplainQuery:
    matcher = ErrorMatcher(cuda_errors())
    # The words of a message that was not quoted mean something only together.
    if words[1:] and not matcher.in_message(words[0]) and matcher.in_message(" ".join(words)):
        words = [" ".join(words)]
    for text in words:
        if not (found := matcher.in_message(text)):
            raise _unrecognised(text)
        if found not in query.typed:
            query.typed.append(found)
    return query._replace(facts=_gather_facts(matcher, query.matches, query.notices))


def _read_log(path: str, query: ExplainQuery) -> ExplainQuery:
    matcher = ErrorMatcher(cuda_errors())
    found = matcher.in_log(log_lines(path))
    strangers = [f"{name} (line {line})" for name, line in matcher.strangers.items()]
    others = f"no rule causes {shorten(', '.join(strangers), 300)}"
    if not found:
        location = Location("standard input" if path == "-" else path)
        raise InputError(
            "holds no CUDA error that vyre knows" + (f"; {others}" if strangers else ""), location
        )
    if strangers:
        query.notices.append(others)
    facts = _gather_facts(matcher, [*found, *query.matches], query.notices)
    return query._replace(logged=found, facts=facts)


def _gather_facts(
    matcher: ErrorMatcher, matches: Sequence[ErrorMatch], notices: list[str]
) -> LogFacts:
    """Return the files, GPUs and driver that a log names. An error's own word on them wins."""
    refusals = [match for match in matches if match.kind == "refusal"]
    failed = {match.source for match in refusals or matches}
    lines = _pick_lines(matcher.fact_lines, failed, notices)
    facts = find_files(lines, (refusals or matches)[-1].line or 0)
    details = [match.detail for match in refusals if match.detail]
    stated = [capability(detail.target) for detail in details if detail.target]
    versions = [version for version in stated if version and version in architectures()]
    text = "\n".join(lines.values())
    products, driver = find_gpus(text), find_driver(text)
    targets = [d.target for d in products if not stated or d.compute_capability in stated]
    covered = {device.compute_capability for device in products}
    targets += [architecture_name(version) for version in versions if version not in covered]
    for detail in details:
        if detail.rules == (DriverTooOld.name,):
            with suppress(InputError):
                driver = parse_driver(str(detail.values.get("actual")))
    return facts._replace(
        targets=tuple(dict.fromkeys(targets)),
        architectures=tuple(dict.fromkeys(map(architecture_name, versions))),
        driver=driver,
    )


def _pick_lines(
    lines: Mapping[int, FactLine], failed: set[str], notices: list[str]
) -> dict[int, str]:
    """Return the lines in order. Other hosts' are left out, if one that failed names its GPU."""
    hosts = {source.partition(" ")[0] for source in failed} - {""}
    by_host = [(n, text, source.partition(" ")[0]) for n, (text, source) in sorted(lines.items())]
    own_lines = {number: text for number, text, host in by_host if host in hosts or not host}
    if find_gpus("\n".join(text for _, text, host in by_host if host in hosts)):
        return own_lines
    others = "\n".join(text for number, text, _ in by_host if number not in own_lines)
    if hosts and find_gpus(others):
        notices.append(
            f"the lines of {shorten(', '.join(sorted(hosts)), 80)} name no GPU, so the GPU and "
            "driver are those of the log's other hosts; if they differ, pass -t and --driver"
        )
    return {number: text for number, text, _ in by_host}


def _unrecognised(text: str) -> InputError:
    said = f"`{shorten(text.strip(), 80)}`"
    if re.match(r"(?i)\d+$|cuda_?error\w+$", text):
        names = [name for error in cuda_errors() for name in error.names]
        hint = suggest(text, names, cutoff=0.9)
        return InputError(f"{said} is not a CUDA error that vyre knows{hint}")
    with_that_word = [name for name in CAUSES if suggest(text, name.split("-"), cutoff=0.8)]
    hint = suggest(text, CAUSES) or suggest(text, with_that_word, cutoff=0)
    hint = hint or suggest(text, (error.text for error in cuda_errors()), cutoff=0.7)
    hint = hint or "; to name a kernel, use -k"
    return InputError(f"{said} is not a rule, a file or a CUDA error that vyre knows{hint}")
