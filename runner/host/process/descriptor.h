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
    /* Optional. What a wait for `events` lacks, such as "a connection on port 18515". */
    void (*describe)(const struct open_file *file, uint32_t events, char *text, size_t text_bytes);
};

/* A member of whatever the file is. dup() and fork() share it. */
struct open_file {
    const struct file_type *type;
    uint32_t descriptor_count;
    /* For edge-triggered epoll. A file that leaves it at 0 is reported while it is ready. */
    uint64_t change_count;
    struct epoll_item *watchers;
};

/* `fd` is from descriptor_reserve(). Gives 0, or a negated errno. */
int64_t descriptor_install(struct process *process, int32_t fd, struct open_file *file);
/* NULL unless it is open and of that type, or of any if `type` is NULL. */
struct open_file *descriptor_find(const struct process *process, int32_t fd,
                                  const struct file_type *type);

/* thread_wait() for a condition on files, which keeps no core busy. */
int64_t descriptor_wait(struct process_thread *thread,
                        bool (*is_over)(struct ibtwin_program *program, void *subject),
                        void *subject, uint64_t deadline_ps, const char *awaited);
/* Until the file has one of `events`, POLLERR or POLLHUP. As thread_wait(), or -EBADF if closed. */
int64_t file_await(struct process_thread *thread, const struct open_file *file, uint32_t events,
                   uint64_t deadline_ps);

#endif
