#include <errno.h>

#include "runner/host/process/process.h"

static int64_t serve(struct process_thread *thread, uint32_t operation, struct call_body *body)
{
    (void)thread;
    (void)operation;
    (void)body;
    return -ENOSYS;
}

const struct call_family system_calls = {.serve = serve};
