/* The calls that real processes need, as a C program meets them. */
#include <string.h>

#include "ibtwin/ibtwin.h"
#include "tests/support/check.h"

#define CHECK_OK(call) CHECK_EQUAL(call, IBTWIN_OK)

enum {
    BYTES = 10000,
    IOVA = 0x7000
};

static void read_array(void *context, uint64_t offset, void *into, size_t bytes)
{
    memcpy(into, (uint8_t *)context + offset, bytes);
}

static void write_array(void *context, uint64_t offset, const void *from, size_t bytes)
{
    memcpy((uint8_t *)context + offset, from, bytes);
}

struct target {
    uint8_t array[BYTES];
    uint32_t rkey;
};

static void offer(struct ibtwin_program *self, void *argument)
{
    struct target *target = argument;
    uint64_t address = 0;
    bool is_alike = false;
    struct ibtwin_pd *pd = NULL;
    struct ibtwin_mr *mr = NULL;
    CHECK_OK(ibtwin_map_memory(
        self, &(struct ibtwin_outside_memory){read_array, write_array, target->array}, &address));
    CHECK_OK(ibtwin_fill(self, address, BYTES, 3));
    CHECK_OK(ibtwin_all_bytes(self, address, BYTES, 3, &is_alike));
    CHECK(is_alike && target->array[BYTES - 1] == 3);
    CHECK_OK(ibtwin_default_pd(self, &pd));
    CHECK_OK(ibtwin_reg_mr_iova(self, pd, address + 100, 64, IOVA,
                                IBTWIN_ACCESS_LOCAL_WRITE | IBTWIN_ACCESS_REMOTE_WRITE, &mr));
    target->rkey = mr ? mr->rkey : 0;
    CHECK_OK(ibtwin_wait_u64(self, address + 108, UINT64_MAX, IBTWIN_MS));
    CHECK_OK(ibtwin_all_bytes(self, address, BYTES, 3, &is_alike));
    CHECK(!is_alike);
}

static void write_there(struct ibtwin_program *self, void *argument)
{
    const struct target *target = argument;
    struct ibtwin_qp *qp = NULL;
    struct ibtwin_pd *pd = NULL;
    struct ibtwin_mr *mr = NULL;
    struct ibtwin_sge sge = {.length = 8};
    CHECK_OK(ibtwin_sleep(self, IBTWIN_US));
    CHECK_OK(ibtwin_find_qp(self, "c", &qp));
    CHECK_OK(ibtwin_default_pd(self, &pd));
    CHECK_OK(ibtwin_alloc(self, 8, UINT8_MAX, &sge.addr));
    CHECK_OK(ibtwin_reg_mr(self, pd, sge.addr, 8, 0, &mr));
    sge.lkey = mr ? mr->lkey : 0;
    struct ibtwin_send_wr wr = {.sg_list = &sge,
                                .num_sge = 1,
                                .opcode = IBTWIN_WR_RDMA_WRITE,
                                .rkey = target->rkey,
                                .remote_addr = IOVA + 8};
    CHECK_OK(ibtwin_post_send(self, qp, &wr, NULL));
}

static void run(ibtwin_program_function *first, ibtwin_program_function *second, void *argument)
{
    struct ibtwin_simulation *simulation;
    REQUIRE(ibtwin_simulation_create(&simulation) == IBTWIN_OK);
    CHECK_OK(ibtwin_scenario_json(
        simulation, "{\"version\": 1, \"hca\": \"ideal\", \"fabric\": {\"topology\": {\"kind\": "
                    "\"direct\"}}, \"connections\": {\"c\": {\"between\": [\"h0\", \"h1\"]}}}"));
    struct ibtwin_program_attr attr = {
        .name = "a", .host = "h0", .function = first, .argument = argument};
    CHECK_OK(ibtwin_add_program(simulation, &attr));
    attr = (struct ibtwin_program_attr){
        .name = "b", .host = "h1", .function = second, .argument = argument};
    CHECK_OK(ibtwin_add_program(simulation, &attr));
    CHECK_OK(ibtwin_run(simulation));
    ibtwin_simulation_free(simulation);
}

static void a_write_reaches_outside_memory_by_its_iova(void)
{
    static struct target target;
    run(offer, write_there, &target);
    CHECK(target.array[107] == 3 && target.array[108] == UINT8_MAX && target.array[116] == 3);
}

static void describe(struct ibtwin_program *self, void *argument)
{
    struct ibtwin_device_attr device = {0};
    struct ibtwin_port_attr port = {0};
    CHECK_OK(ibtwin_query_device(self, &device));
    CHECK_OK(ibtwin_query_port(self, &port));
    CHECK_CONTAINS(device.board_id, "ideal");
    CHECK_EQUAL(port.state, IBTWIN_PORT_ACTIVE);
    *(uint32_t *)argument |= 1U << port.lid;
}

static void each_host_describes_its_own_port(void)
{
    uint32_t lids = 0;
    run(describe, describe, &lids);
    CHECK_EQUAL(lids, 1 << 1 | 1 << 2);
}

int main(void)
{
    return RUN_TESTS(TEST(a_write_reaches_outside_memory_by_its_iova),
                     TEST(each_host_describes_its_own_port));
}
