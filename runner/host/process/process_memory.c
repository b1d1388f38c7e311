#include "runner/host/process/process_memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hca/verbs/host_memory.h"

enum {
    RUN_BYTES = 65536,
    LEAST_BYTES_TO_READ_AHEAD = 256, /* a packet that is not its message's last has so many */
    SMALLEST_PAGE_BYTES = 4096,
};

/*
 * One system call for a run of packets. A host has only one run, of reads or of writes, so memory
 * that is shared or mapped twice is never seen stale.
 */
struct dma_run {
    struct process_memory *memory; /* NULL while there is none */
    bool is_writing;
    uint64_t address, bytes; /* of what is held; a read that held nothing leaves its end here */
    uint64_t end;            /* of the latest read or write */
    uint64_t first_read, read_bytes; /* the latest reads that followed on from each other */
    uint8_t held[RUN_BYTES];
};

static void warn_of_unmapped(struct process_memory *memory, const char *deed, uint64_t address)
{
    static const struct finding_kind unmapped_memory = {
        "unmapped_memory", SEVERITY_WARNING,
        "Deregister a region before freeing, unmapping or protecting it. On hardware the adapter "
        "would go on using the old pages, which the program no longer sees."};
    const struct process *process = memory->process;
    struct cluster *cluster = process->host->cluster;
    if (memory->has_warned || memory->is_gone || !process->real_pid)
        return;
    memory->has_warned = true;
    findings_add(
        cluster->findings, &unmapped_memory,
        "%s: by %s the adapter had tried to %s 0x%" PRIx64
        ", where the process has no such memory. Reads there give zeros, and writes are lost.",
        process->name, time_text(cluster->kernel->now_ps).text, deed, address);
}

static size_t rest_of_page(uint64_t address, size_t bytes)
{
    return min_u64(bytes, SMALLEST_PAGE_BYTES - address % SMALLEST_PAGE_BYTES);
}

static void read_now(struct process_memory *memory, uint64_t address, uint8_t *into, size_t bytes)
{
    if (process_read(memory->process, address, into, bytes))
        return;
    for (size_t done = 0, part; done < bytes; done += part) {
        part = rest_of_page(address + done, bytes - done);
        if (!process_read(memory->process, address + done, into + done, part)) {
            memset(into + done, 0, part);
            warn_of_unmapped(memory, "read", address + done);
        }
    }
}

static void write_now(struct process_memory *memory, uint64_t address, const uint8_t *from,
                      size_t bytes)
{
    if (memory->is_gone || process_write(memory->process, address, from, bytes))
        return;
    for (size_t done = 0, part; done < bytes; done += part) {
        part = rest_of_page(address + done, bytes - done);
        if (!process_write(memory->process, address + done, from + done, part))
            warn_of_unmapped(memory, "write", address + done);
    }
}

void process_memory_settle(const struct host *host)
{
    struct dma_run *run = host->dma_run;
    struct process_memory *memory = run ? run->memory : NULL;
    if (memory && run->is_writing) {
        run->memory = NULL;
        /* The older bytes go first, in case a page is mapped twice. */
        uint64_t newer = run->end - run->address;
        write_now(memory, run->end, run->held + newer, run->bytes - newer);
        write_now(memory, run->address, run->held, newer);
    } else if (memory) {
        run->address = run->end;
        run->bytes = 0;
    }
}

static void begin_run(struct dma_run *run, struct process_memory *memory, bool is_writing,
                      uint64_t address, uint64_t bytes)
{
    run->memory = memory;
    run->is_writing = is_writing;
    run->address = address;
    run->bytes = bytes;
}

/* How much to read at once. A buffer that is sent again is likely to be sent whole. */
static size_t bytes_to_read(const struct dma_run *run, uint64_t address, size_t bytes)
{
    if (address == run->first_read)
        return min_u64(run->read_bytes, RUN_BYTES);
    return address == run->end && bytes >= LEAST_BYTES_TO_READ_AHEAD ? RUN_BYTES : bytes;
}

static void read_for_dma(void *context, uint64_t address, void *into, size_t bytes)
{
    struct process_memory *memory = context;
    struct dma_run *run = memory->process->host->dma_run;
    bool is_ours = run->memory == memory && !run->is_writing;
    uint64_t offset = address - run->address;
    size_t ahead = is_ours ? bytes_to_read(run, address, bytes) : bytes;
    if (memory->is_gone) {
        memset(into, 0, bytes);
        return;
    }
    if (is_ours && offset <= run->bytes && bytes <= run->bytes - offset) {
        memcpy(into, run->held + offset, bytes);
    } else if (ahead > bytes && process_read(memory->process, address, run->held, ahead)) {
        begin_run(run, memory, false, address, ahead);
        memcpy(into, run->held, bytes);
    } else {
        read_now(memory, address, into, bytes);
        begin_run(run, memory, false, address + bytes, 0);
    }
    if (address != run->first_read + run->read_bytes)
        run->first_read = address;
    run->end = address + bytes;
    run->read_bytes = run->end - run->first_read;
}

static void write_for_dma(void *context, uint64_t address, const void *from, size_t bytes)
{
    struct process_memory *memory = context;
    struct dma_run *run = memory->process->host->dma_run;
    /* A buffer that is filled again before anyone has looked needs no system call. */
    bool starts_again = address == run->address && run->end == run->address + run->bytes;
    if (run->memory != memory || !run->is_writing || (address != run->end && !starts_again) ||
        bytes > RUN_BYTES - (address - run->address)) {
        process_memory_settle(memory->process->host);
        if (bytes > RUN_BYTES) {
            write_now(memory, address, from, bytes);
            return;
        }
        begin_run(run, memory, true, address, 0);
    }
    memcpy(run->held + (address - run->address), from, bytes);
    run->end = address + bytes;
    run->bytes = max_u64(run->bytes, run->end - run->address);
}

struct process_memory *process_memory_map(struct process_thread *thread)
{
    struct process *process = thread->process;
    if (!process->host->dma_run)
        process->host->dma_run = process_alloc(process, 1, sizeof(struct dma_run));
    struct process_memory *memory = process_alloc(process, 1, sizeof *memory);
    if (!memory || !process->host->dma_run)
        return NULL;
    memory->process = process;
    struct ibtwin_outside_memory outside = {read_for_dma, write_for_dma, memory};
    return ibtwin_map_memory(thread->program, &outside, &process->memory_base) == IBTWIN_OK ? memory
                                                                                            : NULL;
}

bool process_memory_can_pin(const struct process *process, uint64_t address, uint64_t bytes,
                            bool for_writing)
{
    if (address >= IBTWIN_MAPPING_BYTES || bytes > IBTWIN_MAPPING_BYTES - address)
        return false;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", (int)process_memory_id(process));
    FILE *maps = fopen(path, "re");
    uint64_t end = address + bytes;
    char *line = NULL;
    size_t room = 0;
    /* Its lines are "START-END rwxp ...", in rising order. */
    while (maps && address < end && getline(&line, &room, maps) > 0) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t stop = strtoull(rest + 1, &rest, 16);
        if (stop <= address)
            continue;
        if (start > address || rest[1] != 'r' || (for_writing && rest[2] != 'w'))
            break;
        address = stop;
    }
    free(line);
    if (maps)
        fclose(maps);
    return address >= end;
}
