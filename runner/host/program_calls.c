/* The calls of ibtwin/program.h. */
#include <string.h>

#include "model/random.h"
#include "runner/host/program.h"
#include "runner/host/recorder.h"

#define MAX_ALLOCATION_BYTES (UINT64_C(1) << 40)

static const struct finding_kind assertion_failed = {
    "assertion_failed", SEVERITY_ERROR,
    "Look at completions.csv, and at packets.csv from --trace packets, for what came before."};

const char *ibtwin_program_error(const struct ibtwin_program *self)
{
    if (!self)
        return "there is no program";
    return self->is_cancelled ? "the run is over" : self->call.message;
}

/* Calls that cannot fail count too, so that a loop of nothing else is still found and ended. */
static void count_step(const struct ibtwin_program *self)
{
    program_step(self->cluster->programs[self->index]);
}

uint64_t ibtwin_now_ps(const struct ibtwin_program *self)
{
    if (!self)
        return 0;
    count_step(self);
    return self->cluster->kernel->now_ps;
}

static enum ibtwin_status sleep_for(struct ibtwin_program *self, uint64_t duration_ps)
{
    struct wait wait = {.kind = WAIT_SLEEP, .deadline_ps = program_deadline_ps(self, duration_ps)};
    enum ibtwin_status status = program_wait(self, wait);
    return status == IBTWIN_ETIMEDOUT ? IBTWIN_OK : status;
}

enum ibtwin_status ibtwin_sleep(struct ibtwin_program *self, uint64_t duration_ps)
{
    PROGRAM_NEEDS(self, true);
    return PROGRAM_CALL(self, "sleep", sleep_for(self, duration_ps));
}

enum ibtwin_status ibtwin_compute(struct ibtwin_program *self, uint64_t duration_ps)
{
    PROGRAM_NEEDS(self, true);
    return PROGRAM_CALL(self, "compute", program_compute(self, duration_ps));
}

static enum ibtwin_status allocate(struct ibtwin_program *self, uint64_t bytes, uint8_t fill,
                                   uint64_t *address)
{
    struct cluster *cluster = self->cluster;
    if (bytes > MAX_ALLOCATION_BYTES || cluster->next_address + bytes > SPARSE_MEMORY_BYTES)
        return verbs_refuse(&self->call, IBTWIN_ENOMEM, "an allocation may have 1 TiB at most");
    *address = cluster->next_address;
    cluster->next_address = address_after(*address, bytes);
    return verbs_allocate(&self->host->verbs, *address, bytes, fill)
               ? IBTWIN_OK
               : verbs_out_of_memory(&self->call);
}

enum ibtwin_status ibtwin_alloc(struct ibtwin_program *self, uint64_t bytes, uint8_t fill,
                                uint64_t *address)
{
    PROGRAM_NEEDS(self, address);
    return PROGRAM_CALL(self, "alloc", allocate(self, bytes, fill, address));
}

static enum ibtwin_status map_memory(struct ibtwin_program *self,
                                     const struct ibtwin_outside_memory *outside, uint64_t *address)
{
    struct host_memory *memory = &self->host->verbs.memory;
    if (memory->mapping_count == HOST_MEMORY_MOST_MAPPINGS)
        return verbs_refuse(&self->call, IBTWIN_ENOMEM, "a host may have %d mappings at most",
                            HOST_MEMORY_MOST_MAPPINGS);
    *address = host_memory_map(memory, outside);
    return *address ? IBTWIN_OK : verbs_out_of_memory(&self->call);
}

enum ibtwin_status ibtwin_map_memory(struct ibtwin_program *self,
                                     const struct ibtwin_outside_memory *outside, uint64_t *address)
{
    PROGRAM_NEEDS(self, outside && outside->read && outside->write && address);
    return PROGRAM_CALL(self, "map_memory", map_memory(self, outside, address));
}

static enum ibtwin_status load(struct ibtwin_program *self, uint64_t address, void *into,
                               size_t bytes)
{
    const struct memory *memory = self->host->hca.memory;
    enum ibtwin_status status = verbs_check_range(&self->call, address, bytes);
    if (status != IBTWIN_OK)
        return status;
    memory->read(memory, address, into, bytes);
    OBSERVE(self->cluster, loaded, self,
            &(struct processor_load){.address = address, .bytes = bytes});
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_load(struct ibtwin_program *self, uint64_t address, void *into,
                               size_t bytes)
{
    PROGRAM_NEEDS(self, into || !bytes);
    return PROGRAM_CALL(self, "load", load(self, address, into, bytes));
}

/* Stores `from`, or `value` if that is NULL. */
static enum ibtwin_status store(struct ibtwin_program *self, uint64_t address, uint64_t bytes,
                                const void *from, uint8_t value)
{
    struct host_memory *memory = &self->host->verbs.memory;
    enum ibtwin_status status = verbs_check_range(&self->call, address, bytes);
    if (status != IBTWIN_OK)
        return status;
    if (!(from ? memory->memory.write(&memory->memory, address, from, bytes)
               : host_memory_fill(memory, address, bytes, value)))
        return verbs_out_of_memory(&self->call);
    OBSERVE(self->cluster, stored, self, address, bytes);
    host_memory_changed(self->host, extent_of(address, bytes));
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_store(struct ibtwin_program *self, uint64_t address, const void *from,
                                size_t bytes)
{
    PROGRAM_NEEDS(self, from || !bytes);
    return PROGRAM_ACT(self, "store", store(self, address, bytes, from, 0));
}

enum ibtwin_status ibtwin_fill(struct ibtwin_program *self, uint64_t address, uint64_t bytes,
                               uint8_t value)
{
    PROGRAM_NEEDS(self, true);
    return PROGRAM_ACT(self, "fill", store(self, address, bytes, NULL, value));
}

enum ibtwin_status ibtwin_load_u64(struct ibtwin_program *self, uint64_t address, uint64_t *value)
{
    PROGRAM_NEEDS(self, value);
    uint8_t bytes[sizeof *value] = {0};
    enum ibtwin_status status = ibtwin_load(self, address, bytes, sizeof bytes);
    *value = u64_from_bytes(bytes);
    return status;
}

enum ibtwin_status ibtwin_store_u64(struct ibtwin_program *self, uint64_t address, uint64_t value)
{
    PROGRAM_NEEDS(self, true);
    uint8_t bytes[sizeof value];
    u64_to_bytes(value, bytes);
    return ibtwin_store(self, address, bytes, sizeof bytes);
}

static enum ibtwin_status compare_bytes(struct ibtwin_program *self, uint64_t address,
                                        uint64_t bytes, uint8_t value, bool *all)
{
    enum ibtwin_status status = verbs_check_range(&self->call, address, bytes);
    if (status != IBTWIN_OK)
        return status;
    uint64_t matching_bytes = host_memory_span(&self->host->verbs.memory, address, bytes, value);
    *all = matching_bytes == bytes;
    OBSERVE(self->cluster, loaded, self,
            &(struct processor_load){address, bytes, true, value, matching_bytes});
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_all_bytes(struct ibtwin_program *self, uint64_t address, uint64_t bytes,
                                    uint8_t value, bool *all)
{
    PROGRAM_NEEDS(self, all);
    *all = false;
    return PROGRAM_CALL(self, "load", compare_bytes(self, address, bytes, value, all));
}

static bool holds_value(struct ibtwin_program *self, void *subject)
{
    const struct awaited_value *awaited = subject;
    uint64_t value = 0;
    self->watch = (struct watch){WATCH_MEMORY, extent_of(awaited->address, sizeof value)};
    return ibtwin_load_u64(self, awaited->address, &value) != IBTWIN_OK || value == awaited->value;
}

static enum ibtwin_status wait_for_value(struct ibtwin_program *self, struct awaited_value awaited,
                                         uint64_t timeout_ps)
{
    enum ibtwin_status status =
        verbs_check_range(&self->call, awaited.address, sizeof awaited.value);
    return status ? status
                  : program_wait(self, (struct wait){WAIT_VALUE, holds_value, &awaited,
                                                     program_deadline_ps(self, timeout_ps)});
}

enum ibtwin_status ibtwin_wait_u64(struct ibtwin_program *self, uint64_t address, uint64_t value,
                                   uint64_t timeout_ps)
{
    PROGRAM_NEEDS(self, true);
    return PROGRAM_CALL(self, "wait",
                        wait_for_value(self, (struct awaited_value){address, value}, timeout_ps));
}

enum ibtwin_status ibtwin_wait_until(struct ibtwin_program *self,
                                     bool (*condition)(struct ibtwin_program *self, void *argument),
                                     void *argument, uint64_t timeout_ps)
{
    PROGRAM_NEEDS(self, condition);
    struct wait wait = {WAIT_CONDITION, condition, argument, program_deadline_ps(self, timeout_ps)};
    return PROGRAM_CALL(self, "wait", program_wait(self, wait));
}

enum ibtwin_status ibtwin_notify_all(struct ibtwin_program *self)
{
    PROGRAM_NEEDS(self, true);
    enum ibtwin_status status = program_step(self);
    if (status == IBTWIN_OK)
        cluster_changed(self->cluster);
    return status;
}

static enum ibtwin_status set_variable(struct ibtwin_program *self, const char *name, int64_t value)
{
    int64_t *variable = host_variable(self->host, name);
    if (!variable)
        return verbs_out_of_memory(&self->call);
    *variable = value;
    host_changed(self->host);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_set_variable(struct ibtwin_program *self, const char *name, int64_t value)
{
    PROGRAM_NEEDS(self, name);
    return PROGRAM_CALL(self, "set", set_variable(self, name, value));
}

int64_t ibtwin_variable(const struct ibtwin_program *self, const char *name)
{
    if (!self)
        return 0;
    count_step(self);
    const struct variable_result *variable =
        self->cluster->results.hosts[self->host->index].variables;
    while (variable && (!name || strcmp(variable->name, name) != 0))
        variable = variable->next;
    return variable ? variable->value : 0;
}

static enum ibtwin_status measure(struct ibtwin_program *self, const char *name, uint64_t start_ps)
{
    if (start_ps > self->cluster->kernel->now_ps)
        return verbs_refuse(&self->call, IBTWIN_EINVAL, "its start is in the future");
    return recorder_measure(self->cluster, name, start_ps) ? IBTWIN_OK
                                                           : verbs_out_of_memory(&self->call);
}

enum ibtwin_status ibtwin_measure(struct ibtwin_program *self, const char *name, uint64_t start_ps)
{
    PROGRAM_NEEDS(self, name);
    return PROGRAM_CALL(self, "measure", measure(self, name, start_ps));
}

enum ibtwin_status ibtwin_assert(struct ibtwin_program *self, bool holds, const char *what)
{
    PROGRAM_NEEDS(self, true);
    enum ibtwin_status status = program_step(self);
    if (status != IBTWIN_OK)
        return status;
    if (!holds)
        findings_add(self->cluster->findings, &assertion_failed, "%s: this is false at %s: %s",
                     program_place(self).text, time_text(self->cluster->kernel->now_ps).text,
                     what ? what : "an assertion");
    OBSERVE(self->cluster, asserted, self, holds);
    if (holds)
        return IBTWIN_OK;
    self->cluster->has_failed_assertion = true;
    program_end_run(self);
    return IBTWIN_ECANCELED;
}

uint64_t ibtwin_random(struct ibtwin_program *self, uint64_t limit)
{
    if (!self)
        return 0;
    struct cluster *cluster = self->cluster;
    count_step(self);
    if (!self->random)
        self->random = random_stream(
            &cluster->kernel->arena,
            random_key_with_text(random_key_with_text(cluster->scenario->seed, "program"),
                                 self->spec.name));
    if (!self->random)
        kernel_run_out_of_memory(cluster->kernel);
    return self->random && limit ? random_below(self->random, limit) : 0;
}
