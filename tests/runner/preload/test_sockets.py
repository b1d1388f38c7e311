"""Descriptors, sockets and names. The expectations are in descriptors.c and sockets.c."""
import shlex
import sys
import unittest

from harness import Run, execute, main

PAIR: dict[str, object] = {"version": 1, "fabric": {"topology": {"kind": "star", "hosts": 2}}}
KILLED: dict[str, object] = {**PAIR, "faults": [{"at": "1ms", "kill": "h0"}]}


def waits(run: Run) -> str:
    return "\n".join(each["waits_for"] for each in run.ends("deadlock").summary["stall"]["waiters"])


def python(source: str) -> str:
    return shlex.join([sys.executable, "-c", source])


class Parts(unittest.TestCase):
    def passes(self, program: str, parts: str) -> None:
        for part in parts.split():
            with self.subTest(part):
                run = execute(("h0", f"{program} {part}"), seconds=30).ends("ok")
                self.assertEqual(run.stdout("h0"), "passed\n")
                self.assertEqual(run.summary["findings"], [])

    def test_descriptors(self) -> None:
        self.passes("descriptors", "copies polling epolling timers pipes inheritance signals")

    def test_sockets(self) -> None:
        self.passes("sockets", "timing flags endings connecting ipv6 datagrams streams names")

    def test_streams_where_the_c_library_cannot_be_diverted(self) -> None:
        self.passes("SEALED_TABLES=1 sockets", "sealed_streams")


class BetweenHosts(unittest.TestCase):
    def test_data_arrives_whole_and_not_by_the_fabric(self) -> None:
        run = execute(("h0", "sockets serve_bulk"), ("h1", "sockets fetch_bulk")).ends("ok")
        self.assertEqual(run.stdout("h1"), "passed\n")
        self.assertEqual(run.summary["totals"]["packets"], 0)

    def test_a_client_that_is_listed_first_is_told_so(self) -> None:
        run = execute(("h1", "sockets fetch_bulk"), ("h0", "sh -c 'sleep 1; sockets serve_bulk'"))
        (message,) = run.findings("connection_refused")
        self.assertIn("port 4000 of h0", message)

    def test_a_killed_host_is_silent(self) -> None:
        server = ("h0", "sockets serve_nothing")
        for part in ("outlive_server", "keep_alive"):
            run = execute(server, ("h1", f"sockets {part}"), scenario=KILLED)
            self.assertEqual(run.stdout("h1"), "passed\n", run.shown + run.errors)
        self.assertIn("data from port 4000 of h0, which was killed",
                      waits(execute(server, ("h1", "sockets await_answer"), scenario=KILLED)))


class Reports(unittest.TestCase):
    def test_hangs_say_what_is_awaited(self) -> None:
        self.assertIn("a connection on port 4000 (in accept)",
                      waits(execute(("h0", "sockets serve_nothing"))))
        self.assertIn("descriptor 5, a pipe", waits(execute(("h0", "descriptors stuck"))))

    def test_other_families_are_refused_with_one_warning_each(self) -> None:
        run = execute(("h0", "sockets other_families")).ends("ok")
        self.assertEqual(len(run.findings("unsupported_call")), 2)

    def test_a_descriptor_has_an_owner_but_raises_no_signal(self) -> None:
        run = execute(("h0", "descriptors owners")).ends("ok")
        self.assertIn("O_ASYNC", run.findings("unsupported_call")[1])


class OtherPeoplesPrograms(unittest.TestCase):
    def test_a_pipeline(self) -> None:
        run = execute(("h0", "sh -c 'seq 100000 | grep 7$ | cat | wc -l; yes | head -n1'"))
        self.assertEqual(run.ends("ok").stdout("h0"), "10000\ny\n")

    def test_multiprocessing(self) -> None:
        run = execute(("h0", python("""
import multiprocessing as mp
near, far = mp.Pipe()
queue = mp.Queue()
child = mp.Process(target=lambda: queue.put(far.recv() * 2))
child.start()
near.send("x" * 500000)
print(len(queue.get()))
child.join()
""")))
        self.assertEqual(run.ends("ok").stdout("h0"), "1000000\n")

    def test_asyncio(self) -> None:
        run = execute(("h0", "sockets serve_bulk"), ("h1", python("""
import asyncio
async def fetch():
    reader, writer = await asyncio.open_connection("h0", 4000)
    print(len(await reader.read()))
asyncio.run(fetch())
""")))
        self.assertEqual(run.ends("ok").stdout("h1"), "3000000\n")


if __name__ == "__main__":
    main()
