"""The shipped sender and consumer, run as a user runs them."""

import hashlib
import signal

import pytest

from frames import FRAME_KEYS, Frame, parse_frame
from harness import HUB_ID, finish, wait_for

# More than two pages of a pull, with chunks that Zenoh must fragment.
MIXED_SIZES = [1, 65535, 65536, 128 << 10, *range(100, 3000, 20)]


def by_id(paths):
    return {hashlib.sha256(path.read_bytes()).hexdigest()[:32]: path.read_bytes() for path in paths}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def stop_when_confirmed(hub, consumer, count):
    wait_for(f"{count} confirmations", lambda: hub.status()["confirmed_total"] == count)
    consumer.send_signal(signal.SIGINT)
    assert finish(consumer) == ""


def test_subscriber_gets_the_backlog_and_then_new_chunks(hub, make_files, tmp_path):
    hub.start()
    files = make_files(MIXED_SIZES)
    hub.run("send.py", *files[::2])
    consumer = hub.spawn("recv.py", tmp_path / "out")
    wait_for("the backlog to drain", lambda: hub.status()["pending_chunks"] == 0)
    hub.run("send.py", *files[1::2])
    stop_when_confirmed(hub, consumer, len(files))
    assert contents(tmp_path / "out") == by_id(files)


def test_pull_drains_a_killed_hub_and_repeats_are_not_delivered(hub, make_files, tmp_path):
    hub.start()
    files = make_files(MIXED_SIZES)
    assert f"{len(files)} of {len(files)} chunks ACKed" in hub.run("send.py", *files)
    hub.kill()
    hub.start()
    hub.run("recv.py", "--pull", tmp_path / "out")
    assert contents(tmp_path / "out") == by_id(files)

    hub.run("send.py", *files)
    assert hub.status()["duplicate_total"] >= len(files)
    hub.run("recv.py", "--pull", tmp_path / "again")
    assert contents(tmp_path / "again") == {}


def test_batches_in_and_two_workers_out(hub, make_files, tmp_path):
    hub.start("--shared-key=false")
    workers = [hub.spawn("recv.py", "--shared", tmp_path / name) for name in "ab"]
    wait_for("both workers", lambda: hub.status()["waiting_takes"] == 2)
    # The large ones make a burst too large for one batch.
    files = make_files([128 << 10] * 8 + MIXED_SIZES + [100] * 100)
    files, spares = files[:-100], files[-100:]
    assert f"{len(files)} of {len(files)} chunks" in hub.run("send.py", "--hub", HUB_ID, *files)
    # A worker that stood still between two takes has missed them all. Its turn must still come.
    while spares and not all(any((tmp_path / name).iterdir()) for name in "ab"):
        wait_for("the workers to finish", lambda: hub.status()["pending_chunks"] == 0)
        files.append(spares.pop())
        hub.run("send.py", "--hub", HUB_ID, files[-1])
    for worker in workers:
        stop_when_confirmed(hub, worker, len(files))
    a, b = contents(tmp_path / "a"), contents(tmp_path / "b")
    assert a | b == by_id(files)
    assert a.keys().isdisjoint(b)
    assert min(len(a), len(b)) > 0
    assert hub.status()["malformed_total"] == 0


def test_batch_sender_names_a_hub_that_does_not_answer(hub, make_files):
    hub.start()
    assert "hub-z" in hub.run("send.py", "--hub=hub-z", *make_files([10]), status=1)


def test_sender_retransmits_what_no_hub_took(hub, make_files, tmp_path):
    hub.start("--shared-key=false")
    files = make_files([1000] * 10)
    with hub.session.declare_subscriber("slim/sync/chunks/*") as bystander:
        sender = hub.spawn("send.py", *files)
        wait_for("a first put to go unanswered", bystander.try_recv)
    assert hub.status()["stored_total"] == 0
    hub.kill()
    hub.start()
    finish(sender)
    hub.run("recv.py", "--pull", tmp_path / "out")
    assert contents(tmp_path / "out") == by_id(files)


@pytest.mark.parametrize("frame_format", ["json", "postcard"])
def test_sender_waits_at_critical_until_a_consumer_drains(hub, make_files, tmp_path, frame_format):
    hub.start("--on-full=reject", f"--frame-format={frame_format}")
    files = make_files([32 << 10] * 300)
    sender = hub.spawn("send.py", *files)
    assert any(line.startswith(f"{HUB_ID}: Critical") for line in sender.stderr)

    def frame_agrees_with_status():
        payload = wait_for("a frame", frames.try_recv).payload.to_bytes()
        status = hub.status()
        assert payload.startswith(b"{") == (frame_format == "json")
        return parse_frame(payload) == Frame(
            HUB_ID, status["usage_pct"], "Critical", status["suggested_interval_ms"]
        )

    # Chunks that the hub had taken in already may raise its usage between the two.
    with hub.session.declare_subscriber(FRAME_KEYS) as frames:
        wait_for("a frame that agrees with the status", frame_agrees_with_status)
    assert sender.poll() is None

    consumer = hub.spawn("recv.py", tmp_path / "out")
    finish(sender)
    stop_when_confirmed(hub, consumer, len(files))
    assert contents(tmp_path / "out") == by_id(files)


@pytest.mark.parametrize("flags", [[], ["--hub", HUB_ID]])
def test_sender_names_permanent_refusals_and_sends_the_rest(hub, make_files, flags):
    hub.start()
    empty, large, good = make_files([0, (128 << 10) + 1, 10])
    output = hub.run("send.py", *flags, empty, large, good, status=1)
    assert f"{empty}: empty" in output
    assert f"{large}: too-large" in output
    assert hub.status()["pending_chunks"] == 1


def test_sender_gives_up_at_its_timeout(hub, make_files):
    hub.start("--drain")
    (file,) = make_files([10])
    assert f"{file}: no ACK in time" in hub.run("send.py", "--timeout=0.1", file, status=1)


def test_examples_name_a_hub_that_is_not_there(hub, make_files, tmp_path):
    assert hub.endpoint in hub.run("send.py", *make_files([10]), status=1)
    assert hub.endpoint in hub.run("recv.py", tmp_path / "out", status=1)
