from queue import SimpleQueue

from support import quadratic, session

from sgdtui.ui import live
from sgdtui.ui.messages import Answer, Cancel, Export, Exported, Solve
from sgdtui.ui.worker import Worker

BASE = session(quadratic(0.5), 0.1, {"ulam": {}, "particles": {"count": 2000}})


def work(requests, on_reply=lambda reply, inbox: None, rounds=1):
    inbox, replies = SimpleQueue(), []
    for request in requests:
        inbox.put(request)

    def send(reply):
        replies.append(reply)
        on_reply(reply, inbox)

    worker = Worker(inbox, send, threads=1)
    for _ in range(rounds):
        worker.work()
    return [reply for reply in replies if isinstance(reply, Answer | Exported)]


def job(ticket):
    return Solve(ticket, ticket, BASE.edit({"eta": 0.1 + ticket / 100}), "")


def test_only_the_newest_waiting_job_is_done():
    answers = work(map(job, range(10)))
    assert {answer.ticket for answer in answers} == {9}
    assert answers[-1].result.final


def test_an_overtaken_job_stops_at_its_first_answer():
    def edit(reply, inbox):
        if isinstance(reply, Answer) and reply.ticket < 3:
            inbox.put(job(reply.ticket + 1))

    answers = work([job(0)], edit, rounds=4)
    assert [answer.ticket for answer in answers[:4]] == [0, 1, 2, 3]
    assert [answer.ticket for answer in answers if answer.result.final] == [3]


def test_a_job_is_taken_up_again_after_an_export(tmp_path):
    exports = [Export(BASE, tmp_path, False, ("csv",))]

    def interrupt(reply, inbox):
        if isinstance(reply, Answer) and exports:
            inbox.put(exports.pop())

    first, exported, *_, last = work([job(0)], interrupt, rounds=3)
    assert (first.result.final, exported.done, last.result.final) == (False, True, True)
    assert (tmp_path / "summary.json").exists()


def test_a_cancelled_export_writes_nothing(tmp_path):
    outcome, *_ = work([Export(BASE, tmp_path, False, ("csv",)), Cancel(), job(0)])
    assert "cancelled" in outcome.message
    assert not list(tmp_path.iterdir())


def test_answers_that_trail_the_session_are_stale(monkeypatch):
    monkeypatch.setattr(live, "GRACE", -1.0)
    state = live.Live()
    state.accept(work([job(0)])[-1], True, BASE)
    assert (state.finished, state.stale, state.stale_solvers) == (True, False, set())
    state.edited()
    assert state.stale
    state.accept(work([job(1)])[0], True, BASE)
    assert (state.finished, state.stale, state.stale_solvers) == (False, False, {"particles"})
    assert list(state.result.solvers) == ["ulam", "particles"]
