from tests.rules.support import SOURCE, entry, fleet, image
from vyre_cli.model.image import Stub
from vyre_cli.search.judge import judge


def fixes(target, taken, *real):
    ((kernel, device),) = fleet([target], built=[taken])
    selection = kernel.selection._replace(stub=Stub("trap", tuple(map(image, real))))
    (result,) = judge(entry(), [(kernel._replace(selection=selection), device)], SOURCE, fix=True)
    return result.findings[0].fixes


def test_a_rebuild_starts_from_the_newest_source_that_has_the_body():
    (fix,) = fixes("h100", "compute_75", "sm_80", "sm_86")
    assert fix.startswith("-gencode arch=compute_86,code=sm_90 ")


def test_a_guard_starts_at_the_oldest_architecture_that_has_the_body():
    assert fixes("t4", "sm_75", "sm_80", "sm_90") == ("launch only when cc >= 80",)


def test_a_stub_without_a_real_body_anywhere_says_what_it_seems_to_do():
    ((kernel, device),) = fleet(["t4"], built=["sm_75"])
    for kind, seems in ("trap", "only to trap"), ("empty", "to do nothing"):
        stubbed = kernel._replace(selection=kernel.selection._replace(stub=Stub(kind, ())))
        (result,) = judge(entry(), [(stubbed, device)], SOURCE)
        assert seems in result.findings[0].message
