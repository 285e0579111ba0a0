"""The answers to the stand-ins' questions about NCCL. c/exchanges.c is the other side."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

from vyre_cli.analysis.positions import format_position
from vyre_cli.commands.run.options import RunOptions
from vyre_cli.commands.run.standin.nccl.faults import (
    FUNCTIONS,
    FaultKind,
    RankFault,
    describe_fault,
)
from vyre_cli.commands.run.standin.nccl.processes import read_clock
from vyre_cli.commands.run.standin.nccl.rounds import (
    Communicator,
    NcclCall,
    NcclKind,
    Post,
    RankMember,
    Round,
    find_round,
    list_inputs,
)
from vyre_cli.commands.run.standin.nccl.stalls import StallFinder, WaitKind
from vyre_cli.commands.run.standin.protocol import Answer, Question
from vyre_cli.model.findings import as_unknown
from vyre_cli.programs.calls import Refusal
from vyre_cli.programs.record import Ending
from vyre_cli.programs.recorder import Recorder

_POST, _COLLECT, _LEAVE = range(3)
DONE, PENDING, FAILED, GIVEN_UP = range(4)
_INVALID_USAGE, _NO_COLOR = 5, -1
_SURVIVABLE = FaultKind.CIRCLE_OF_USES, FaultKind.CIRCLE_OF_SENDS


class NcclDesk:
    """Matches the ranks' calls, and passes their payloads on.

    A rank of a communicator is known by the ticket of the call that made it. `has_failed` tells
    whether a process that has ended did so with an error, and `list_pids` gives the processes that
    the command has now.
    """

    def __init__(
        self,
        recorder: Recorder,
        options: RunOptions,
        has_failed: Callable[[int], bool],
        list_pids: Callable[[], Iterable[int]],
    ) -> None:
        self._recorder, self._options, self._has_failed = recorder, options, has_failed
        self.stalls = StallFinder(list_pids)
        self.readers: set[int] = set()  # the processes that have read a made-up result
        self._tickets = count(1)
        self._posts: dict[int, Post] = {}  # that have yet to be collected
        self._members: dict[int, RankMember] = {}
        self._forming: dict[bytes, Communicator] = {}  # by unique id
        self._queued: list[Round] = []  # which have all their calls, but stand behind others
        self._faults: dict[Communicator, RankFault] = {}

    def answer(self, question: Question) -> Answer:
        request, number, *rest = question.numbers
        if request == _POST:
            return self._post(question)
        if request == _COLLECT:
            return self._collect(number, WaitKind(rest[0]))
        if member := self._members.get(number):
            member.left_at = read_clock()
        return Answer()

    def _post(self, question: Question) -> Answer:
        """Give the call's ticket, and whether a rank that waits should ask again."""
        _, kind, number, elements, data_type, operation, peer, *rest = question.numbers
        gpu, after_read, payload_size, *earlier = rest
        call = NcclCall(NcclKind(kind), elements, data_type, operation, peer)
        payload, ticket = question.text[:payload_size], next(self._tickets)
        if call.kind == NcclKind.JOIN:
            joined = self._forming.setdefault(payload, Communicator(elements))
            member = RankMember(communicator=joined, rank=peer, gpu=gpu, pid=question.pid)
            self.stalls.note_rank(question.pid)
            self._members[ticket] = joined.members[peer] = member
        elif number in self._members:
            member = self._members[number]
        else:  # of a split that failed
            return Answer(0 if self._options.keep_going else _INVALID_USAGE, [ticket])
        post = Post(
            call=call,
            member=member,
            round=find_round(member, call),
            ticket=ticket,
            payload=payload,
            stack=question.text[payload_size:],
            after_read=bool(after_read),
            earlier=list(filter(None, map(self._posts.get, earlier))),
        )
        post.round.posts.append(post)
        if call.kind == NcclKind.JOIN and post.round.is_full:
            del self._forming[payload]
        if not member.communicator.is_broken and (fault := self._advance(post)):
            self._keep(fault)
        is_broken = member.communicator.is_broken
        if is_broken and not self._options.keep_going:
            return Answer(_INVALID_USAGE, [0, True])
        self._posts[ticket] = post
        return Answer(0, [ticket, post.round.is_done or is_broken])

    def _advance(self, post: Post) -> RankFault | None:
        """End the rounds that a new call completes, or return what is wrong with it."""
        if fault := _find_conflict(post):
            return fault
        if not post.round.is_full:
            return None
        self._queued.append(post.round)
        fault = _find_circle(post.round)
        if fault and fault.kind == FaultKind.CIRCLE_OF_SENDS:  # go on as if NCCL had buffered them
            for later in (each for round_ in post.round.list_needed() for each in round_.posts):
                later.earlier = [each for each in later.earlier if not each.may_be_buffered]
        while ready := [each for each in self._queued if not any(each.list_earlier())]:
            for each in ready:
                self._queued.remove(each)
                self._end_round(each)
        return fault

    def _end_round(self, round_: Round) -> None:
        round_.is_done, parts = True, dict[int, Communicator]()
        for post in sorted(round_.posts, key=lambda each: (each.call.peer, each.member.rank)):
            post.earlier.clear()
            if post.call.kind == NcclKind.SPLIT and post.call.operation != _NO_COLOR:
                part = parts.setdefault(post.call.operation, Communicator(0))
                gpu, pid = post.member.gpu, post.member.pid
                member = RankMember(communicator=part, rank=part.size, gpu=gpu, pid=pid)
                self._members[post.ticket] = part.members[part.size] = member
                part.size += 1

    def _collect(self, ticket: int, wait: WaitKind) -> Answer:
        """Give a call's outcome, the count of its payloads, and a new rank and size."""
        if not (post := self._posts.get(ticket)):  # another thread has collected it
            return Answer(0, [DONE])
        outcome = DONE if post.round.is_done else self._judge_wait(post, wait)
        if outcome != PENDING:
            self.stalls.end_wait(post)
        if outcome == DONE or (outcome == FAILED and wait == WaitKind.SYNCHRONIZE):
            del self._posts[ticket]
        inputs = list_inputs(post) if post.round.is_done else []
        if post.round.is_done and not any(each.ticket in self._posts for each in post.round.posts):
            post.round.posts.clear()  # which frees the payloads at once
        made = self._members.get(ticket)
        place = (made.rank, made.communicator.size) if made else ()
        return Answer(0, [outcome, len(inputs), *place], b"".join(inputs))

    def _judge_wait(self, post: Post, wait: WaitKind) -> int:
        if post.member.left_at is not None:  # another thread has aborted it
            return FAILED
        if not any(each.communicator.is_broken for each in post.round.list_needed()):
            if not (fault := self.stalls.find_fault(post, wait)):
                return PENDING
            self._keep(fault)
            if fault.kind in (FaultKind.SLOW, FaultKind.CIRCLE_OF_USES):
                return GIVEN_UP
        post.round.communicator.is_broken = True
        return DONE if self._options.keep_going and post.call.kind != NcclKind.SPLIT else FAILED

    def _keep(self, fault: RankFault) -> None:
        """Keep one fault for the communicators that it involves."""
        if fault.kind == FaultKind.SLOW:
            return
        posts = sorted(fault.posts, key=lambda each: (each.member.rank, each.member.gpu))
        for post in posts:
            self._faults.pop(post.round.communicator, None)
            post.round.communicator.is_broken |= fault.kind not in _SURVIVABLE
        members = filter(None, map(posts[0].round.communicator.members.get, fault.missing))
        self._faults[posts[0].round.communicator] = fault._replace(
            posts=posts,
            has_failed=any(map(self._has_failed, fault.pids)),
            after_read=not self.readers.isdisjoint([*fault.pids, *(each.pid for each in members)]),
        )

    def finish(self, ending: Ending) -> None:
        """Give the recorder the findings."""
        recorder = self._recorder
        faults = list(self._faults.values()) or list(self._list_unmatched(ending))
        if any(not each.has_failed for each in faults) or recorder.has_refusal:
            faults = [each for each in faults if not each.has_failed]  # which only follow from that
        stacks = {post: recorder.sites.read_stack(post.stack) for f in faults for post in f.posts}

        def locate(post: Post) -> str:
            site = recorder.sites.find_site(stacks[post])
            return f" at {format_position(site)}" if site else ""

        for fault in faults:
            finding, first = describe_fault(fault, locate), fault.posts[0]
            if fault.kind == FaultKind.SAME_GPU and not self._options.gpus:
                hint = f", but vyre posed as only one: pass --gpus {first.round.communicator.size}"
                message = finding.message + hint
                finding = as_unknown(finding, message)
            recorder.add_refusal(Refusal(FUNCTIONS[first.call.kind], finding, stacks[first]))

    def _list_unmatched(self, ending: Ending) -> Iterator[RankFault]:
        """Yield the first call of each communicator that some rank never made."""
        rounds = {
            post.round.communicator: post.round
            for post in reversed(self._posts.values())
            if not post.round.is_full
        }
        has_failed = bool(ending.exit_code) and not ending.timed_out
        for each in () if ending.interrupted else rounds.values():
            posts = sorted(each.posts, key=lambda post: post.member.rank)
            yield RankFault(FaultKind.UNMATCHED, posts, each.list_missing(), has_failed=has_failed)


def _find_circle(round_: Round) -> RankFault | None:
    """Return the fault of a round that is queued behind itself."""
    waits = round_.list_waits()
    if not any(each.round is round_ for each in waits):
        return None
    certain = round_.list_waits(is_buffered=True)
    if any(each.round is round_ for each in certain):
        return RankFault(FaultKind.CIRCLE_OF_STREAMS, certain)
    return RankFault(FaultKind.CIRCLE_OF_SENDS, waits)


def _find_conflict(post: Post) -> RankFault | None:
    first, *_ = posts = post.round.posts
    if first.call.signature != post.call.signature:
        return RankFault(FaultKind.DISAGREEMENT, [first, post])
    for other in posts[:-1] if post.call.kind == NcclKind.JOIN else ():
        if other.member.rank == post.member.rank:
            return RankFault(FaultKind.SAME_RANK, [other, post])
        if other.member.gpu == post.member.gpu:
            return RankFault(FaultKind.SAME_GPU, [other, post])
    return None
