/* The result folder, as whole runs leave it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/runner/cli/program.h"

/* The names and contents of a folder's files, as one text. */
static const char *snapshot(struct scratch *scratch, const char *folder)
{
    const char *list = scratch_list(scratch, folder);
    REQUIRE(list);
    const char *all = list;
    for (const char *name = list; *name; name = strchr(name, ' ') + 1) {
        const char *path =
            arena_format(&scratch->arena, "%s/%.*s", folder, (int)strcspn(name, " "), name);
        all = arena_format(&scratch->arena, "%s\n%s", all, scratch_read(scratch, path));
    }
    return all;
}

static void one_write_gives_the_rows_that_arithmetic_does(void)
{
    /* 4,138 bytes at 0.08 ns take 331.04 ns and the 30 of the ACK 2.4 ns; each way adds 120 ns. */
    /* The ACK advertises 512 receives, which is credit code 18 (K2). */
    struct scratch scratch = enter_with_scenario();
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", "--out=out", "--trace=packets").status, 0);
    CHECK_TEXT(
        scratch_read(&scratch, "out/packets.csv"),
        "time_ns,from,to,opcode,psn,payload_bytes,syndrome,fate,connection,ack_request,resent\n"
        "0,h0,h1,RDMA_WRITE_ONLY,0,4096,,delivered,t,1,0\n"
        "451.04,h1,h0,ACKNOWLEDGE,0,0,18,delivered,t,0,0\n");
    CHECK_TEXT(scratch_read(&scratch, "out/flows.csv"),
               "traffic,from,to,bytes,gbps,messages,start_ns,end_ns,limit,limit_at,limit_share\n"
               "t,h0,h1,4096,57.1429,1,0,573.44,send_window,h0,1\n");
    /* Less the VCRC, they are 1,034 and 7 words. */
    const char *ports = scratch_read(&scratch, "out/ports.csv");
    CHECK_CONTAINS(ports,
                   "\nh0,1,s0,1,4xEDR,1034,7,1,1,0,0,0,0.577288,0,0,0,0,0,0,Active,1,0,1,1\n");
    CHECK_CONTAINS(ports, "\ns0,1,h0,1,4xEDR,7,1034,1,1,");
    const char *latency = scratch_read(&scratch, "out/latency.csv");
    CHECK_CONTAINS(latency, "\n0,t,,,,0\n");
    CHECK_CONTAINS(latency, ",t,573.44,573.44,573.44,1\n");
    scratch_leave(&scratch);
}

static void series_have_100_to_1000_intervals_and_all_the_bytes(void)
{
    const struct {
        const char *change, *other_change;
        double bytes;
    } cases[] = {
        {"--set=traffic.t.size=4", "--set=fabric.topology={\"kind\": \"direct\"}", 4},
        {"--set=traffic.t.size=1MiB", "--set=traffic.t.count=30", 30 << 20},
        {"--set=traffic.t.start=3600s", "--set=traffic.t.count=2", 8192},
    };
    struct scratch scratch = enter_with_scenario();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQUAL(
            IBTWIN(&scratch, "run", "s.json", "--out=out", cases[i].change, cases[i].other_change)
                .status,
            0);
        const char *table = scratch_read(&scratch, "out/throughput.csv");
        REQUIRE(table);
        size_t rows = 0;
        double bytes = 0;
        for (const char *cell = strstr(table, ",t,"); cell; cell = strstr(cell + 1, ",t,")) {
            bytes += strtod(strchr(cell + 3, ',') + 1, NULL);
            rows++;
        }
        CHECK_BETWEEN(rows, 100, 1000);
        CHECK_BETWEEN(bytes, cases[i].bytes - 0.5, cases[i].bytes + 0.5);
    }
    scratch_leave(&scratch);
}

static void reruns_give_the_same_bytes(void)
{
    struct scratch scratch = scratch_enter();
    const char *topology = "Switch 2 \"S-01\" # \"sw\" base port 0 lid 3 lmc 0\n"
                           "[1] \"H-02\"[1](2) # \"a\" lid 1 4xEDR\n"
                           "[2] \"H-03\"[2](3) # \"b\" lid 2 4xEDR\n\n"
                           "Ca 1 \"H-02\" # \"a\"\n"
                           "[1](2) \"S-01\"[1] # lid 1 lmc 0 \"sw\" lid 3 4xEDR\n\n"
                           "Ca 2 \"H-03\" # \"b\"\n"
                           "[2](3) \"S-01\"[2] # lid 2 lmc 0 \"sw\" lid 3 4xEDR\n";
    const char *scenario =
        "{\"fabric\": {\"topology\": {\"kind\": \"file\", \"path\": \"two.topo\"}},\n"
        " \"traffic\": {\"t\": {\"pattern\": \"permutation\", \"count\": 9}},\n"
        " \"faults\": [{\"drop\": {\"probability\": 0.02}}]}";
    scratch_write("two.topo", topology);
    scratch_write("s.json", scenario);
    CHECK_EQUAL(
        IBTWIN(&scratch, "run", "s.json", "--trace=packets", "--seed=5", "--out=first").status, 0);
    const char *first = snapshot(&scratch, "first");
    CHECK_CONTAINS(first, ",dropped,");
    CHECK_CONTAINS(first, "\nb,2,sw,2,"); /* a host shows its adapter's port number */

    REQUIRE(mkdir("elsewhere", 0777) == 0 && chdir("elsewhere") == 0);
    REQUIRE(rename("../two.topo", "two.topo") == 0);
    scratch_write("renamed.json", scenario);
    CHECK_EQUAL(IBTWIN(&scratch, "run", "renamed.json", "--trace=packets", "--seed=5").status, 0);
    CHECK_TEXT(snapshot(&scratch, "results/runs/renamed"), first);

    REQUIRE(unlink("two.topo") == 0 && chdir("..") == 0);
    CHECK_EQUAL(
        IBTWIN(&scratch, "run", "first/scenario.json", "--trace=packets", "--out=first").status, 0);
    CHECK_TEXT(snapshot(&scratch, "first"), first);
    scratch_leave(&scratch);
}

static void a_stale_trace_goes_and_notes_stay(void)
{
    struct scratch scratch = enter_with_scenario();
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", "--out=.", "--trace=packets").status, 0);
    scratch_write("notes.txt", "mine");
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", "--out=.").status, 0);
    CHECK_TEXT(
        scratch_list(&scratch, "."),
        ".ibtwin-files flows.csv latency.csv notes.txt ports.csv report.html s.json scenario.json "
        "summary.json throughput.csv ");
    scratch_leave(&scratch);
}

static void a_failed_write_keeps_the_old_results(void)
{
    const char *const *const runs[] = {
        WORDS("run", "s.json", "--out=out", "--set=traffic.t.count=9000", "--trace=packets"),
        WORDS("run", "s.json", "--out=out", "--set=traffic.t.count=2"),
        WORDS("run", "s.json", "--out=new/out"),
    };
    struct scratch scratch = enter_with_scenario();
    CHECK_EQUAL(IBTWIN(&scratch, "run", "s.json", "--out=out", "--trace=packets").status, 0);
    const char *before = snapshot(&scratch, "out");
    for (uint64_t limit_bytes = 200; limit_bytes <= 800; limit_bytes *= 2) {
        for (size_t i = 0; i < COUNT_OF(runs); i++) {
            struct outcome run = program_finish(&scratch, program_start(runs[i], limit_bytes));
            CHECK_EQUAL(run.status, 3);
            CHECK_CONTAINS(run.err, "File too large");
            CHECK_TEXT(snapshot(&scratch, "out"), before);
            CHECK_TEXT(scratch_list(&scratch, "."), "out s.json ");
        }
    }
    scratch_leave(&scratch);
}

static void hostile_names_stay_text(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write(
        "s.json",
        "{\"fabric\": {\"topology\": {\"kind\": \"custom\", \"hosts\": [\"=1+1\", \"a,\\\"b\"],\n"
        "  \"links\": [{\"between\": [\"=1+1\", \"a,\\\"b\"]}]}},\n"
        " \"hca\": \"ideal\", \"traffic\": {\"@t\": {\"pattern\": \"shift\", \"by\": 1}}}");
    struct outcome run = IBTWIN(&scratch, "run", "s.json", "--out=out", "--trace=packets");
    CHECK_EQUAL(run.status, 0);
    CHECK_CONTAINS(scratch_read(&scratch, "out/flows.csv"), "\n'@t,'=1+1,\"a,\"\"b\",65536,");
    CHECK_CONTAINS(scratch_read(&scratch, "out/packets.csv"), "\n0,'=1+1,\"a,\"\"b\",RDMA_");
    CHECK_CONTAINS(scratch_read(&scratch, "out/ports.csv"), "\n'=1+1,1,\"a,\"\"b\",1,");
    CHECK_CONTAINS(scratch_read(&scratch, "out/latency.csv"), "\n0,'@t,");

    run = IBTWIN(&scratch, "run", "s.json", "--out=\x1b[2J");
    CHECK_CONTAINS(run.out, "Results are in \\x1b[2J\n");
    run = IBTWIN(&scratch, "run", "s.json",
                 "--set=traffic={\"u\\u001b[2J\": {\"pattern\": \"permutation\"}}");
    CHECK_CONTAINS(run.status == 0 ? run.out : run.err, "[2J");
    CHECK(!strchr(run.out, '\x1b') && !strchr(run.err, '\x1b'));
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(one_write_gives_the_rows_that_arithmetic_does),
                     TEST(series_have_100_to_1000_intervals_and_all_the_bytes),
                     TEST(reruns_give_the_same_bytes), TEST(a_stale_trace_goes_and_notes_stay),
                     TEST(a_failed_write_keeps_the_old_results), TEST(hostile_names_stay_text));
}
