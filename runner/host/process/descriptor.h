/* The simulated files of a process: sockets, channels and the like, by their real numbers. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_DESCRIPTOR_H
#define IBTWIN_RUNNER_HOST_PROCESS_DESCRIPTOR_H

#include "runner/host/process/process.h"

struct open_file;

struct file_type {
    const char *name; /* for reports, such as "completion channel" */
    /* Which of POLLIN, POLLOUT, POLLERR and POLLHUP hold. A change must come with host_changed().
     */
    uint32_t (*readiness)(const struct open_file *file);
    /* Optional. Its last descriptor has been closed, perhaps by the end of a process. */
    void (*closed)(struct process_thread *thread, struct open_file *file);
    /* Optional, for read() and write(), with the process's own addresses. As a call's result. */
    int64_t (*read)(struct process_thread *thread, struct open_file *file, uint64_t address,
                    uint64_t bytes, bool may_block);
    int64_t (*write)(struct process_thread *thread, struct open_file *file, uint64_t address,
                     uint64_t bytes, bool may_block);
};

/* A member of whatever the file is. dup() and fork() share it. */
struct open_file {
    const struct file_type *type;
    uint32_t descriptor_count;
};

/* `fd` is from descriptor_reserve(). Gives 0, or a negated errno. */
int64_t descriptor_install(struct process *process, int32_t fd, struct open_file *file);
/* NULL unless it is open and of that type. */
struct open_file *descriptor_find(const struct process *process, int32_t fd,
                                  const struct file_type *type);

#endif
