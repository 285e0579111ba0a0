"""Code that changes a launch in ways that are easy to miss. The answers are from the source."""

from functools import cache

import pytest

from tests.commands.scan.dumps import SOURCES, find_gcc, read_dump, read_object
from vyre_cli.commands.scan.groups import describe_launch
from vyre_cli.commands.scan.hostcode import sites
from vyre_cli.commands.scan.hostcode.compiler import compile_host_code, make_command
from vyre_cli.commands.scan.hostcode.object_file import read_host_object
from vyre_cli.commands.scan.hostcode.sites import read_sites
from vyre_cli.commands.scan.linked_calls import link_calls
from vyre_cli.commands.scan.records import CompileJob
from vyre_cli.readers.files import file_extent, in_memory

OPTS_IN = "grid 1; block 32; shared n; opt-in "
IN_FULL = {
    "filled": "grid size; block 32",
    "scanned": "grid size; block 32",
    "printed": "grid 7; block 32",
    "grown": "grid s.x; block 32",
    "inspected": "grid 7; block 32",
    "one_field": "grid 7; block s.y",
    "held": "grid size; block 32",
    "lazy": "grid setting; block 32; when setting' == 0",
    "twice": "grid next_size()' - next_size(); block 32",
    "argument": "grid s.x; block 32; when s.x' == 0",
    "copied": "grid 7; block size",
    "counts": "grid 1; block 32",
    "option": 'grid read_option(words, "rows"); block 32',
    "indexed": "grid n if k == 0 else 5; block 32",
    "sparse": "grid 5 if k == 2 else 0; block 32",
    "first": "grid row[1]; block 32",
    "moved": "grid m; block 7",
    "barrier": "grid n; block 32",
    "destructor": "grid 7; block 32",
    "waited": "grid n; block 32",
    "exits": "grid n; block 32",
    "aborts": "grid n; block 32",
    "caught": "grid n; block 32",
    "thrown": "grid n; block 32; when n >= 10",
    "tried": "grid n; block 32",
    "no_memory": "grid n; block 32",
    "asked_again": "grid n; block 32; when has_more(t) != 0 and has_more(t)' == 0",
    "later": "grid n; block 32; when is_warm != 0",
    "cached": "grid 7; block 32",
    "returns": OPTS_IN + "n",
    "logs": OPTS_IN + "m",
    "small": "grid 1; block 32; when n + static_shared > shared_optin",
    "stale": OPTS_IN + "n",
    "once": OPTS_IN + "n at the first call",
    "initial": OPTS_IN + "n at the first call",
    "flagged": OPTS_IN + "n at the first call",
    "growing": OPTS_IN + "n",
    "each_gpu": OPTS_IN + "n",
    "unrelated": "grid 1; block n",
    "driver": "grid (n, 2); block (m, 1, 4); shared k; opt-in k",
    "clustered": "grid n; block (64, 2); cluster 2",
    "node": "grid n; block (m, 2)",
    "any_node": "grid n; block m",
    "stepped": "grid 1; block 400",
    "padded": "grid 1; block max(cdiv(n, 32), 0) * 32",
    "falling": "grid 1; block max(cdiv(n - m, 2), 0)",
    "until": "grid 1; block turn + 1; when turn != 1024 and turn <= 1024",
    "broken": "grid 1; block turn + 1; when turn < 1000",
    "repeated": "grid 1; block turn + 1; when turn < 999",
    "sets": "grid 1; block 32",
    "not_ended": "grid 1; block n",
    "two_cleared": "grid 1; block 7",
    "parsed": "grid size; block 32",
    "tiled": "grid n - (8 if k == 0 else m) * turn; block 32; when n > (8 if k == 0 else m) * turn",
    "paged": "grid n - count_rows(t) * turn; block 32; when n > count_rows(t) * turn",
    "polled": "grid size; block 32",
    "hidden": "grid 1; block 7",
    "narrow": "grid 1; block (n % 256 + 250) % 256",
    "second_gpu": "grid 1; block n; when id == 1",
    "shadowed": "grid n; block m",
    "two_bases": "grid n; block m",
    "given": "grid s.size - s.size'; block 32",
    "sliced": "grid n; block m",
    "kept_first": "grid 1; block 32",
    "capped": "grid min(n, m); block 32; when k >= min(n, m)",
    "reset": "grid 1; block 32; shared n",
    "replaced": "grid n + 1; block 32",
    "last_member": "grid n; block m",
    "halves": "grid 2; block 64",
    "same_names": "grid n; block m",
    "set_first": OPTS_IN + "n",
    "came_back": OPTS_IN + "n",
    "in_turn": OPTS_IN + "n; when k > turn",
    **dict.fromkeys(("own_flag", "one_gpu"), OPTS_IN + "90000"),
    "looked_up": "grid sm_count; block 64",
    "method": "grid size; block 32",
    "inner": "grid n; block 32",
    "two_calls": "grid round_there(...); block round_there(...)'",
    "once_there": OPTS_IN.replace(" n", " round_there(n)") + "round_there(n) at the first call",
    "all_gpus": OPTS_IN + "90000",
    "after_caller": "grid 1; block 32; shared 90000; opt-in 90000",
    "measured": "grid a.shape().elements(); block a.array_virtual_0()",
    "advanced": "grid a.next_row()' - a.next_row(); block 32",
    "resized": "grid a.rows; block 32; when a.rows' == 1 and a.resize(n) != 0",
    "of_members": "grid rows; block 32; shared width",
    "two_types": "grid a.shape().bytes(); block a.shape().bytes()'",
    "same_size": "grid a.size(); block a.size()",
    "stored_between": "grid a.size(); block a.size()'",
    "grown_by_itself": "grid 1; block a.rows; when a.grow() != 0",
    "laundered": "grid t.type; block 32",
    "called": "grid div_up(round_there(n), m + 1); block 32",
}
# What each of the others can't follow.
IN_PART = {
    "kept": "what poke may write",
    "global": "what poke may write",
    "callback": "a call through a pointer",
    "managed": "memory that a kernel may write",
    "structs": "a value that is stored through a pointer",
    "punned": "another member of a union",
    "cleared": "what memset writes",
    "assembly": "inline assembly on line 65",
    "recursive": "count_up, which is recursive",
    "walked": "a value that a loop changes",
    "chained": "a value that a loop changes",
    "summed": "a value that a loop changes",
    "counted": "a static variable that changes from call to call",
    "prepared": "an opt-in that prepare may make",
    "rooted": "floating-point arithmetic, in a condition on the launch's sizes",
    "digits": "a value that a loop changes, in a condition on the launch's sizes",
    "loaded": "the opt-in of a kernel that is given by pointer",
    "one_byte": "a value that is stored through a pointer",
    "half_cleared": "what memset writes",
    "mapped": "memory that a kernel may write",
    "ended": "whether fatal returns, in a condition on the launch's sizes",
    "low_byte": "what memset writes",
    "wide": "a value that is stored through a pointer",
    "variadic": "a value that is stored through a pointer",
    "called_back": "what poke may write",
    "half_set": "one of two fields that are called size",
    "sliced_twice": "a field that an assignment to a base class may set",
    "raised": "a static variable that changes from call to call",
    "named_twice": "inline assembly on line 264",
    "scaled": "inline assembly on line 294",
    **dict.fromkeys(("measured_with", "measured_capped"), "a value that a loop changes"),
    "pointed": "another member of a union",
    **dict.fromkeys(("anonymous", "member", "element"), "another member of a union"),
    **dict.fromkeys(
        ("switched", "by_global", "only_first"), "an opt-in that may have been made on another GPU"
    ),
    **dict.fromkeys(
        ("one_flag", "one_static", "asked_gpu"),
        "an opt-in that an earlier call made on another GPU",
    ),
}


@cache
def read_stored():
    return read_sites(read_dump("effects"), read_host_object(in_memory(read_object("effects"))))


def compile_and_read(name, gcc, folder):
    job = CompileJob(str(SOURCES / name), ("-ccbin", find_gcc(gcc)), str(SOURCES))
    output = compile_host_code(make_command(job), str(folder))
    with open(output.dump) as dump:
        return read_sites(dump.read(), read_host_object(file_extent(output.host_object)))


def describe(host_file, read):
    chosen = [launch for launch in host_file.launches if launch.read == read]
    chosen = [launch for launch in chosen if launch.entry != "outer"]
    texts = (describe_launch(each) if read == "full" else each.reason for each in chosen)
    names = (launch.kernel.removeprefix("k_") for launch in chosen)
    return sorted(zip(names, (text.removeprefix("can't follow ") for text in texts), strict=True))


def test_what_can_be_followed_has_its_formula():
    assert describe(read_stored(), "full") == sorted(IN_FULL.items())


def test_what_skipped_code_may_write_is_unknown_with_the_reason():
    assert describe(read_stored(), "partial") == sorted(IN_PART.items())
    assert describe(read_stored(), "none") == []


def test_attributes_that_are_set_for_another_file_are_handed_on():
    assert read_stored().opt_ins == (("_Z11k_elsewherev", "none if cc < 80 else 90000"),)
    assert read_stored().non_portable_clusters == ("_Z11k_elsewherev",)


def test_a_function_has_a_formula_if_it_reads_only_its_parameters_and_the_gpu():
    assert dict(read_stored().functions) == {
        "warps_for": "1 if _1 == 0 else cdiv(_0, 32)",
        "count_sms": "sm_count",
        **dict.fromkeys(("count_calls", "add_setting", "current_gpu", "has_room"), "?"),
        **dict.fromkeys(("keep_first", "refuse_large"), "?"),
    }


def test_the_members_among_a_launchs_inputs_are_known():
    assert [e.members for e in read_stored().launches if e.kernel == "k_of_members"] == [("width",)]


def test_a_const_method_has_its_name():
    assert [e.entry for e in read_stored().launches if e.kernel == "k_method"] == ["layer::forward"]


def test_a_long_exported_function_is_read_once_and_its_callers_are_then_unknown(monkeypatch):
    def list_callers():
        launches = read_sites(read_dump("effects"), host_object).launches
        return {each.entry: each.reason for each in launches if each.kernel == "k_inner"}

    host_object = read_host_object(in_memory(read_object("effects")))
    assert list_callers() == {"inner": None, "outer": None}
    monkeypatch.setattr(sites, "SCAN_REREAD_STEPS", sites.SCAN_REREAD_STEPS._replace(most=1))
    assert list_callers() == {"inner": "inner is too long to be read again for each caller"}


@pytest.mark.parametrize(
    ("functions", "grid", "calls"),
    [
        ({"_Z6div_upii": "_0 / _1"}, "round_there(n) / (m + 1)", 1),
        ({"_Z6div_upii": "_1 * _0", "_Z11round_therei": "_0 + 7"}, "(m + 1) * (n + 7)", 0),
        ({"_Z11round_therei": "_0"}, "div_up(round_there(n), m + 1)", 1),
        ({"_Z6div_upii": " + ".join(["_0"] * 200)}, "div_up(round_there(n), m + 1)", 2),
    ],
)
def test_a_call_into_another_file_gets_the_formula_from_there(functions, grid, calls):
    (launch,) = (each for each in read_stored().launches if each.kernel == "k_called")
    linked = link_calls(launch, functions)
    assert (describe_launch(linked), len(linked.calls)) == (f"grid {grid}; block 32", calls)


@pytest.mark.full
@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize("gcc", ["gcc9", "gcc14"])
def test_other_compilers_give_the_same_formulas(gcc, tmp_path):
    host_file = compile_and_read("effects.cu", gcc, tmp_path)
    unsized = {"moved"} if gcc == "gcc9" else set()  # its dump leaves out the size of a memcpy
    assert describe(host_file, "full") == sorted(e for e in IN_FULL.items() if e[0] not in unsized)
    assert dict(describe(host_file, "partial")).keys() == IN_PART.keys() | unsized


@pytest.mark.full
@pytest.mark.usefixtures("nvcc")
def test_the_standard_libraries_are_followed(tmp_path):
    host_file = compile_and_read("standard.cu", "gcc12", tmp_path)
    assert describe(host_file, "full") == [
        ("listed", "grid 1; block 128"),
        ("listed", "grid 1; block 2048"),
        ("opted_once", OPTS_IN + "n at the first call"),
        ("set_once", "grid 1; block 64"),
        ("sized", "grid cdiv(n, 256); block 256"),
        ("wrapped", "grid 1; block 2048"),
    ]
    assert describe(host_file, "partial") == [("jumped", "a value after a longjmp")]


@pytest.mark.full
@pytest.mark.usefixtures("nvcc")
def test_many_calls_or_paths_end_in_a_reason_and_not_at_the_limit_on_time(tmp_path):
    host_file = compile_and_read("large.cu", "gcc12", tmp_path)
    assert set(describe(host_file, "partial")) == {
        ("branched", "a value that depends on too many branches"),
        ("pushed", "push_back, which runs too long"),
        ("fanned", "an argument of fan_out, which is called too often"),
        ("fanned", "more than 100 different launches of one kernel"),
    }
    cases = [name for name, _ in describe(host_file, "full") if name.startswith("case<")]
    assert len(cases) == 24
    assert ("paired", "grid 1; block n") in describe(host_file, "full")
    assert ("fanned", "grid 1; block 32; shared n + 2") in describe(host_file, "full")
