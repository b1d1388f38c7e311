/* A process's address space as a mapping in its host's memory, for DMA. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_PROCESS_MEMORY_H
#define IBTWIN_RUNNER_HOST_PROCESS_PROCESS_MEMORY_H

#include "runner/host/process/process.h"

struct process_memory {
    struct process *process;
    bool is_gone; /* by execve(), after which the same addresses are another program's */
    bool has_warned;
};

/* Sets process->memory_base. NULL on failure. */
struct process_memory *process_memory_map(struct process_thread *thread);

/* Whether a kernel could pin the range: all of it is mapped, and writable if need be. */
bool process_memory_can_pin(const struct process *process, uint64_t address, uint64_t bytes,
                            bool for_writing);

/* DMA reads ahead and writes behind. Call this before anything else sees or changes that memory. */
void process_memory_settle(const struct host *host);

#endif
