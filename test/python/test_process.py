"""Threads, signals, forks and leaks."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import inlay
from models import FOREVER, layers, random


@pytest.mark.parametrize("memory", [None, "24MiB"])
def test_threads_share_a_session(network, memory):
    session = inlay.InferenceSession(network, memory=memory)
    feeds = [{"x0": random(batch, 1024, seed=batch)} for batch in range(1, 13)]
    alone = [session.run(None, feed) for feed in feeds]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda feed: session.run(None, feed), feeds * 3))
    for result, wanted in zip(together, alone * 3, strict=True):
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize("delay", [0, 0.2])
def test_another_thread_ends_a_run(endless, delay):
    session, options = inlay.InferenceSession(endless), inlay.RunOptions()
    # The timer can fire only if the run has let go of the GIL.
    threading.Timer(delay, setattr, [options, "terminate", True]).start()
    with pytest.raises(inlay.Cancelled):
        session.run(None, FOREVER, options)
    options.terminate = False
    assert session.run(None, {"turns": 3, "x": [1]}, options)[0] == -1


def test_ctrl_c(script, endless):
    printed = script(
        f"""
        import inlay, os, signal, threading
        session = inlay.InferenceSession(args[0])
        def interrupt(*delays):
            for delay in delays:
                threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT]).start()
            try:
                session.run(None, {FOREVER})
            except KeyboardInterrupt:
                print("stopped")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupt(0.2)
        def patient(*_):
            print("ignored")
            signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGINT, patient)
        interrupt(0.2, 1.5)
        print(session.run(None, dict(turns=1, x=[1]))[0])
        """,
        endless,
    )
    assert printed.split() == ["stopped", "ignored", "stopped", "[-1.]"]


@pytest.mark.parametrize("memory", [None, 24 << 20])
def test_a_session_survives_a_fork_during_a_run(script, network, memory):
    printed = script(
        f"""
        import inlay, os, threading
        session = inlay.InferenceSession(args[0], memory={memory}, threads=2)
        feed = dict(x0=np.ones((16, 1024), np.float32))
        is_right = lambda wanted=session.run(None, feed): np.array_equal(session.run(None, feed), wanted)
        def keep_running():
            while is_right(): pass
        thread = threading.Thread(target=keep_running, daemon=True)
        thread.start()
        for _ in range(5):
            if os.fork() == 0: os._exit(7 if is_right() else 1)
            print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        print(thread.is_alive())
        """,
        network,
    )
    assert printed.split() == ["7"] * 5 + ["True"]


def test_a_daemon_thread_may_be_running_at_the_end(script, endless):
    text = f"""
        import inlay, threading, time
        run = inlay.InferenceSession(args[0]).run
        threading.Thread(target=run, args=[None, {FOREVER}], daemon=True).start()
        time.sleep(0.2)
        print(threading.active_count())
        """
    assert script(text, endless) == "2"


def test_the_thread_count_is_honoured(script, network):
    text = """
        import inlay, os
        options = inlay.SessionOptions()
        options.intra_op_num_threads = int(args[1])
        before = len(os.listdir("/proc/self/task"))
        inlay.InferenceSession(args[0], options).run(None, dict(x0=np.ones((256, 1024), np.float32)))
        print(len(os.listdir("/proc/self/task")) - before, len(os.sched_getaffinity(0)))
        """
    assert script(text, network, 1).split()[0] == "0"
    started, cores = map(int, script(text, network, 2).split())
    assert started == 1 or cores == 1


def test_ten_thousand_sessions_leak_nothing(script, write):
    printed = script(
        """
        import gc, inlay, os
        def held():
            gc.collect()
            size = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            return np.array([size, len(os.listdir("/proc/self/fd")), sys.getallocatedblocks()])
        def use(count):
            for i in range(count):
                session = inlay.InferenceSession(args[0], memory="64MiB" if i % 8 == 0 else None)
                session.on_allocation(lambda _, session=session: None)
                session.run(None, dict(x0=np.ones((1 + i % 3, 16), np.float32)))
                if i % 50 == 0: gc.collect()
        use(500)
        before = held()
        use(10_000)
        print(*(held() - before))
        """,
        write(layers(width=16, count=1)),
    )
    resident, descriptors, objects = map(int, printed.split())
    assert resident < 32 * 10_000 and descriptors == 0 and objects < 500
