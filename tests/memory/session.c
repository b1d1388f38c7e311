#include "tests/memory/session.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint64_t digest_more(uint64_t digest, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof digest) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        digest = (digest ^ digest >> 29 ^ word) * UINT64_C(0x9E3779B97F4A7C15) + 1;
    }
    return digest;
}

/* It makes what steps cannot, and gives up when a call fails. */
static void make_objects(struct ibtwin_program *self, void *argument)
{
    (void)argument;
    struct ibtwin_pd *pd;
    struct ibtwin_mr *mr;
    struct ibtwin_mw *mw;
    struct ibtwin_ah *ah;
    struct ibtwin_comp_channel *channel;
    struct ibtwin_qp *qp;
    struct ibtwin_qp_init_attr init = {.qp_type = IBTWIN_QPT_RC, .cap = {1, 1, 1, 1, 0}};
    uint64_t address;
    if (ibtwin_alloc(self, 1 << 20, 7, &address) || ibtwin_store_u64(self, address + 5000, 1) ||
        ibtwin_alloc_pd(self, &pd) ||
        ibtwin_reg_mr(self, pd, address, 8192, IBTWIN_ACCESS_LOCAL_WRITE, &mr) ||
        ibtwin_alloc_mw(self, pd, IBTWIN_MW_TYPE_1, &mw) ||
        ibtwin_create_ah(self, pd, &(struct ibtwin_ah_attr){.dlid = 1}, &ah) ||
        ibtwin_create_comp_channel(self, &channel) ||
        ibtwin_create_cq(self, 4, channel, &init.send_cq) ||
        ibtwin_create_srq(self, pd, &(struct ibtwin_srq_attr){.max_wr = 2, .max_sge = 1},
                          &init.srq))
        return;
    init.recv_cq = init.send_cq;
    if (!ibtwin_create_qp(self, pd, &init, &qp) && !ibtwin_compute(self, IBTWIN_US) &&
        !ibtwin_measure(self, "making", 0))
        ibtwin_set_variable(self, "made", 1);
}

static enum ibtwin_status describe(struct ibtwin_simulation *simulation, const char *path,
                                   uint64_t seed)
{
    struct ibtwin_program_attr program = {.name = "maker", .host = "h0", .function = make_objects};
    enum ibtwin_status status = ibtwin_scenario_file(simulation, path);
    if (!status)
        status = ibtwin_scenario_set(simulation, "source", "a test");
    if (!status)
        status = ibtwin_scenario_seed(simulation, seed);
    if (!status) /* a long ladder's layout would take half of the time */
        status = ibtwin_set_trace_limits(simulation, &(struct ibtwin_trace_limits){.steps = 16});
    if (!status && strstr(path, "/programs.json"))
        status = ibtwin_add_program(simulation, &program);
    return status ? status : ibtwin_set_output(simulation, "out", "packets,pcap,ladder,perfetto");
}

static enum ibtwin_status read_results(struct ibtwin_simulation *simulation,
                                       struct outcome *outcome)
{
    const char *json = "", *totals = "";
    double packets = 0;
    enum ibtwin_status status = ibtwin_result_passed(simulation, &outcome->has_passed);
    if (!status)
        status = ibtwin_result_json(simulation, &json);
    if (!status)
        status = ibtwin_result_text(simulation, "totals", &totals);
    if (!status)
        status = ibtwin_result_number(simulation, "totals.packets", &packets);
    if (!status)
        outcome->results_digest =
            digest_more(digest_more((uint64_t)packets, json, strlen(json)), totals, strlen(totals));
    return status;
}

struct outcome session_run(const char *path, uint64_t seed)
{
    struct ibtwin_simulation *simulation;
    struct outcome outcome = {ibtwin_simulation_create(&simulation), .error = "out of memory"};
    if (outcome.status)
        return outcome;
    outcome.status = describe(simulation, path, seed);
    if (!outcome.status)
        outcome.status = ibtwin_run(simulation);
    outcome.has_run = !outcome.status;
    if (outcome.has_run)
        outcome.status = read_results(simulation, &outcome);
    snprintf(outcome.error, sizeof outcome.error, "%s", ibtwin_simulation_error(simulation));
    ibtwin_simulation_free(simulation);
    return outcome;
}

static uint64_t files_digest; /* a sum, since a folder's entries come in any order */

static int digest_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)walk;
    uint64_t digest = digest_more(0, path, strlen(path));
    FILE *file = kind == FTW_F ? fopen(path, "rb") : NULL;
    char block[4096];
    for (size_t size; file && (size = fread(block, 1, sizeof block, file)) > 0;)
        digest = digest_more(digest + size, block, size);
    files_digest += digest;
    return file ? fclose(file) : kind == FTW_F;
}

uint64_t session_digest_files(void)
{
    files_digest = 0;
    if (nftw(".", digest_entry, 8, FTW_PHYS) != 0)
        abort();
    return files_digest;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind;
    return walk->level ? remove(path) : 0;
}

void session_remove_files(void)
{
    if (nftw(".", remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        abort();
}
