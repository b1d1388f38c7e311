/* The parts of FAMILY_DESCRIPTORS that wait on many files, or on time. */
#ifndef IBTWIN_RUNNER_HOST_PROCESS_DESCRIPTOR_WAITS_H
#define IBTWIN_RUNNER_HOST_PROCESS_DESCRIPTOR_WAITS_H

#include "runner/host/process/descriptor.h"
#include "runner/preload/message_descriptors.h"

enum {
    AWAITED_BYTES = 200
};

/* What a thread lacks that waits for those events of the file. */
void file_describe(const struct open_file *file, uint32_t events, char *text, size_t text_bytes);
int64_t serve_poll(struct process_thread *thread, struct call_body *body);

extern const struct file_type epoll_type;
int64_t serve_epoll_create(struct process_thread *thread, int32_t fd);
int64_t serve_epoll_control(struct process_thread *thread,
                            const struct epoll_control_request *request);
int64_t serve_epoll_take(struct process_thread *thread, const struct descriptor_request *request);
/* Takes a file that has been closed out of every set. */
void epoll_forget(struct open_file *file);

int64_t serve_timer_create(struct process_thread *thread, int32_t fd);
int64_t serve_timer_set(struct process_thread *thread, struct timer_request *request);

#endif
