/* What a scenario of programs leaves in the result folder and on the terminal. */
#include <sys/stat.h>

#include "tests/runner/cli/program.h"

static struct scratch enter_with_programs(void)
{
    struct scratch scratch = scratch_enter();
    scratch_write(
        "p.json",
        "{\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 2},\n"
        "  \"link\": {\"efficiency\": 1}}, \"hca\": \"ideal\",\n"
        " \"memory\": {\"a\": {\"host\": \"h0\", \"size\": 4096},\n"
        "  \"b\": {\"host\": \"h1\", \"size\": 4096}},\n"
        " \"connections\": {\"c\": {\"between\": [\"h0\", \"h1\"]}},\n"
        " \"programs\": {\"p\": {\"host\": \"h0\", \"steps\": [{\"measure\": \"m\", \"do\": [\n"
        "  {\"post\": \"write\", \"qp\": \"c\", \"local\": \"a\", \"remote\": \"b\",\n"
        "   \"length\": 4096, \"wr_id\": 9},\n"
        "  {\"poll\": \"c\"}]}, {\"set\": \"done\", \"to\": 1}]}}}\n");
    return scratch;
}

static void completions_and_connections_get_rows(void)
{
    /* 4,138 bytes out and 30 back at 0.08 ns each, and 120 ns each way. */
    struct scratch scratch = enter_with_programs();
    struct outcome run = IBTWIN(&scratch, "run", "p.json", "--out=out");
    CHECK_EQUAL(run.status, 0);
    CHECK_CONTAINS(run.out, "ok: 1 of 1 program finished");
    CHECK_CONTAINS(run.out, "1 completion, 0 of them failed, 4096 bytes delivered");
    CHECK_CONTAINS(run.out, "h0.done = 1");
    CHECK_CONTAINS(scratch_read(&scratch, "out/completions.csv"),
                   "time_ns,host,connection,wr_id,opcode,status,byte_len\n"
                   "573.44,h0,c,9,RDMA_WRITE,SUCCESS,");
    CHECK_CONTAINS(scratch_read(&scratch, "out/latency.csv"), ",c,573.44,573.44,573.44,1\n");
    CHECK_CONTAINS(scratch_read(&scratch, "out/throughput.csv"), "\n0,c,0,0\n");
    scratch_leave(&scratch);
}

static void a_capture_holds_every_packet_whole(void)
{
    struct scratch scratch = enter_with_programs();
    CHECK_EQUAL(IBTWIN(&scratch, "run", "p.json", "--out=out", "--trace=pcap").status, 0);
    struct stat status;
    REQUIRE(stat("out/packets.pcap", &status) == 0);
    CHECK_EQUAL(status.st_size, 24 + (32 + 4138) + (32 + 30));
    CHECK(!scratch_read(&scratch, "out/packets.csv"));
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(completions_and_connections_get_rows),
                     TEST(a_capture_holds_every_packet_whole));
}
