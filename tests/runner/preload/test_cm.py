"""librdmacm's stand-in, under a program of our own and under Debian's."""
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from harness import IBTWIN, PROGRAMS, Run, execute, main, need

KINDS = ("infiniband", "roce")
CM_TIMEOUT_NS = 4096 * 2**20
RPING = ("h1", "rping -s -C 3 -V"), ("h2", "rping -c -a h1 -C 3 -V -v")


def star(kind: str = "infiniband", *faults: Any) -> Any:
    return {"fabric": {"kind": kind, "topology": {"kind": "star", "hosts": 3}}, "faults": faults}


def slow_star(kind: str = "infiniband") -> Any:
    scenario = star(kind)
    scenario["fabric"]["link"] = {"delay": "100us"}
    return scenario


def waits(run: Run) -> str:
    return "\n".join(each["waits_for"] for each in run.ends("deadlock").summary["stall"]["waiters"])


def defined_symbols(library: Path) -> set[str]:
    lines = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True).splitlines()
    return {line.split()[2].split("@")[0] for line in lines if line.split()[1] == "T"}


class Calls(unittest.TestCase):
    def test_every_function_of_the_library_has_a_stand_in(self) -> None:
        need("nm", "ldd")
        linked = subprocess.check_output(["ldd", PROGRAMS / "cm_user"], text=True).split()
        real = defined_symbols(Path(linked[linked.index("librdmacm.so.1") + 2]))
        self.assertIn("rdma_connect", real)
        self.assertEqual(real - defined_symbols(IBTWIN.parent / "libibtwin_preload.so"), set())

    def test_ports_channels_and_backlogs_follow_linux(self) -> None:
        for kind in KINDS:
            for trial in ("ports", "channels h1", "spinner h1", "backlog h0", "backlog 127.0.0.1"):
                with self.subTest(kind=kind, trial=trial):
                    execute(("h0", f"cm_user {trial}"), scenario=star(kind)).ends("ok")

    def test_an_unknown_address_fails_at_the_timeout(self) -> None:
        run = execute(("h0", "cm_user nowhere 10.0.9.9")).ends("ok")
        self.assertEqual(round(run.summary["end_ns"] / 1e9), 2)

    def test_a_dead_peer_is_unreachable_after_sixteen_requests(self) -> None:
        scenario = star("infiniband", {"kill": "h2", "at": "500ms"})
        run = execute(("h1", "cm_user unreachable h2"), scenario=scenario).ends("ok")
        self.assertEqual(run.summary["end_ns"] // CM_TIMEOUT_NS, 16)

    def test_an_exit_disconnects_and_options_reach_the_peer_on_roce(self) -> None:
        for kind, shown in zip(KINDS, ("sl 0 timeout 19", "sl 3 timeout 11")):
            run = execute(("h1", "cm_user serve"), ("h2", "cm_user connect_and_exit h1"),
                          scenario=star(kind)).ends("ok")
            self.assertIn(f"{shown}\nRDMA_CM_EVENT_DISCONNECTED", run.stdout("h1"))

    def test_a_threaded_server_outlives_clients_that_leave_or_die(self) -> None:
        for kind in KINDS:
            for second, verdict in (("ask_and_leave", "ok"), ("ask_and_die", "error")):
                with self.subTest(kind=kind, second=second):
                    run = execute(("h0", "cm_user serve_a_crowd"),
                                  ("h1", "cm_user ask_and_leave h0"),
                                  ("h2", f"cm_user {second} h0"), scenario=star(kind))
                    self.assertEqual(run.ends(verdict).stdout("h0"), "all served\n")
                    self.assertEqual([run.stderr(host) for host in ("h0", "h1", "h2")], [""] * 3)

    def test_both_ends_disconnect_at_once(self) -> None:
        for kind in KINDS:
            run = execute(("h1", "cm_user part_at_once"), ("h2", "cm_user part_at_once h1"),
                          scenario=slow_star(kind), options=["--trace", "ladder"]).ends("ok")
            ladder = run.files["ladder.txt"]
            self.assertEqual((ladder.count(b"CM DREQ"), ladder.count(b"CM DREP")), (2, 2))

    def test_a_synchronous_listener_for_datagrams_can_go_first(self) -> None:
        execute(("h0", "cm_user meet_for_datagrams"),
                ("h1", "cm_user meet_for_datagrams h0")).ends("ok")

    def test_a_last_dreq_on_its_way_is_no_hang(self) -> None:
        late = {"delay": {"from": "h2", "opcode": "send_only", "nth": 4, "by": "500ms"}}
        scenario = star("infiniband", late)
        scenario["traffic"] = {"noise": {"pattern": "pairs", "pairs": [["h0", "h1"]], "size": 65536,
                                         "background": True, "duration": "10s", "rate": "1Gb/s"}}
        run = execute(("h1", "cm_user serve"), ("h2", "cm_user connect_and_exit h1"),
                      scenario=scenario).ends("ok")
        self.assertEqual(run.summary["end_ns"] // 10**8, 15)

    def test_a_hang_names_the_call_and_its_reason(self) -> None:
        self.assertRegex(waits(execute(("h0", "cm_user serve"))),
                         "(?=.*rdma_get_cm_event).*a connection request on port 7000")
        self.assertRegex(waits(execute(("h0", "cm_user forget_to_acknowledge h1"))),
                         "(?=.*rdma_destroy_id).*rdma_ack_cm_event")
        self.assertIn("a connection request on port 7000",
                      waits(execute(("h0", "cm_user close_one_of_two_ports"))))
        self.assertIn("without having called rdma_disconnect to answer h1",
                      waits(execute(("h0", "cm_user ignore_the_disconnection"),
                                    ("h1", "cm_user connect_and_exit h0"))))

    def test_what_is_unsupported_is_warned_of_once(self) -> None:
        run = execute(("h0", "cm_user unsupported")).ends("ok")
        self.assertEqual(len(run.findings("unsupported_call")), 2)


class Utilities(unittest.TestCase):
    def setUp(self) -> None:
        need("rping", "rdma_server", "rdma_xserver", "ucmatose", "udaddy", "mckey", "cmtime")

    def test_rping(self) -> None:
        for kind in KINDS:
            for flag in ("", "-q"):
                with self.subTest(kind=kind, flag=flag):
                    run = execute(*((host, f"{command} {flag}") for host, command in RPING),
                                  scenario=star(kind)).ends("ok")
                    self.assertEqual(run.stdout("h2").count("ping data"), 3)

    def test_rping_to_its_own_host(self) -> None:
        for kind in KINDS:
            for address in ("h1", "127.0.0.1"):
                with self.subTest(kind=kind, address=address):
                    run = execute(RPING[0], ("h1", f"rping -c -a {address} -C 3 -V -v"),
                                  scenario=star(kind)).ends("ok")
                    self.assertEqual(run.shown.count("ping data"), 3)

    def test_a_persistent_rping_serves_two_clients_and_waits_for_more(self) -> None:
        run = execute(("h1", "rping -s -P -C 3"), RPING[1], ("h0", RPING[1][1]), scenario=star())
        self.assertIn("a connection request on port 7174", waits(run))
        self.assertEqual([run.stdout(host).count("ping data") for host in ("h0", "h2")], [3, 3])

    def test_rping_survives_the_loss_of_each_datagram(self) -> None:
        for message, host, nth in (("REQ", "h2", 2), ("REP", "h1", 1), ("RTU", "h2", 3)):
            with self.subTest(message):
                fault = {"drop": {"from": host, "opcode": "send_only", "nth": nth}}
                run = execute(*RPING, scenario=star("infiniband", fault)).ends("ok")
                self.assertEqual(run.stdout("h2").count("ping data"), 3)
                self.assertEqual(run.summary["end_ns"] // CM_TIMEOUT_NS, 1)

    def test_rping_without_a_server_is_rejected(self) -> None:
        run = execute(RPING[1], scenario=star()).ends("error")
        self.assertIn("RDMA_CM_EVENT_REJECTED, error 8", run.stderr("h2"))

    def test_wireshark_reads_the_exchange(self) -> None:
        need("tshark")
        for kind in KINDS:
            run = execute(*RPING, scenario=star(kind), options=["--trace", "pcap,ladder"])
            run.ends("ok")
            with tempfile.NamedTemporaryFile() as capture:
                capture.write(next(data for name, data in run.files.items() if "pcap" in name))
                capture.flush()
                text = subprocess.check_output(["tshark", "-V", "-r", capture.name], text=True,
                                               stderr=subprocess.DEVNULL)
            for part in ("CM ConnectRequest", "CM ConnectReply", "CM ReadyToUse",
                         "CM DisconnectRequest", "IP CM Source IP: 10.0.0.3",
                         "IP CM Destination IP: 10.0.0.2", "Destination Port: 0x1c06"):
                self.assertTrue(part in text, part)
            self.assertEqual("PathRecord" in text, kind == "infiniband")
            self.assertIn(b"CM DREQ", run.files["ladder.txt"])

    def test_the_other_utilities(self) -> None:
        for kind in KINDS:
            for server, client, shown in (
                    ("rdma_server", "rdma_client -s h1", "rdma_client: end 0"),
                    ("rdma_xserver -c r", "rdma_xclient -c r -s h1", "rdma_xclient: end 0"),
                    ("ucmatose -c 3", "ucmatose -c 3 -s h1", "return status 0"),
                    ("ucmatose -m", "ucmatose -m -s h1 -t 32", "return status 0"),
                    ("udaddy -c 2", "udaddy -c 2 -s h1", "data transfers complete"),
                    ("mckey -m 239.1.2.3", "mckey -s -m 239.1.2.3", "data transfers complete")):
                with self.subTest(kind=kind, client=client):
                    run = execute(("h1", server), ("h2", client), scenario=star(kind)).ends("ok")
                    self.assertIn(shown, run.stdout("h2"))

    def test_mckey_joins_a_group_that_the_manager_has_named(self) -> None:
        group = "ff12:a01b:ffff::c000"
        run = execute(("h1", "mckey -b h1 -M ::"), ("h2", f"mckey -b h2 -s -M {group}"),
                      scenario=star()).ends("ok")
        self.assertIn(f"joined dgid: {group} mlid 0xc000", run.stdout("h1"))
        self.assertIn("data transfers complete", run.stdout("h1"))
        # The sender is a member too, without receives for what is looped back.
        self.assertEqual(run.findings("silent_drop"), [])

    def test_cmtime_whose_server_never_ends(self) -> None:
        run = execute(("h1", "cmtime"), ("h2", "cmtime -s h1 -c 50"), scenario=star())
        self.assertIn("a connection request on port 7471", waits(run))
        self.assertRegex(run.stdout("h2"), r"\ndisconnect +:")
        self.assertEqual(run.stderr("h2"), "")


class Perftest(unittest.TestCase):
    def check(self, tool: str, flags: str, scenario: Any = None) -> None:
        need(tool)
        with self.subTest(tool=tool, flags=flags):
            command = f"{tool} -R {flags}"
            run = execute(("h1", command), ("h2", f"{command} h1"),
                          scenario=scenario or star()).ends("ok")
            self.assertRegex(run.stdout("h2"), r"(?s)rdma_cm QPs\s*: ON.*#bytes[^\n]*\n +8 +[1-9]")
            self.assertEqual(run.findings("read_depth_mismatch"), [])

    def test_all_eight_tools(self) -> None:
        for operation in ("send", "write", "read", "atomic"):
            for measure in ("lat", "bw"):
                size = "" if operation == "atomic" else "-s 8"
                self.check(f"ib_{operation}_{measure}", f"-n 200 {size}")

    def test_several_qps_datagrams_and_roce(self) -> None:
        self.check("ib_write_bw", "-n 200 -s 8 -q 4")
        self.check("ib_send_lat", "-n 200 -s 8 -c UD")
        self.check("ib_read_bw", "-n 200 -s 8 -q 4", star("roce"))

    def test_a_duration(self) -> None:
        self.check("ib_read_lat", "-D 2 -s 8", slow_star())  # two seconds hold few round trips


if __name__ == "__main__":
    main()
