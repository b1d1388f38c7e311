/* The time that a program's verbs calls take on its host. With `ideal` none of these blocks. */
#ifndef IBTWIN_RUNNER_HOST_PROGRAM_COSTS_H
#define IBTWIN_RUNNER_HOST_PROGRAM_COSTS_H

#include "runner/host/program.h"

/* After a call. Each returns its `status`, or IBTWIN_ECANCELED if the run ends meanwhile. */
enum ibtwin_status pay_for_registering(struct ibtwin_program *program, uint64_t address,
                                       uint64_t bytes, enum ibtwin_status status);
enum ibtwin_status pay_for_qp(struct ibtwin_program *program, enum ibtwin_status status);
/* What the call took was already on its way to memory, so these also wait for it to get there. */
enum ibtwin_status pay_for_completions(struct ibtwin_program *program, const uint32_t *count,
                                       enum ibtwin_status status);
enum ibtwin_status pay_for_event(struct ibtwin_program *program, bool has_slept,
                                 enum ibtwin_status status);

/* Before the call, as the doorbell comes last. False if the run ends meanwhile. */
bool pay_for_sends(struct ibtwin_program *program, const struct ibtwin_send_wr *first);
bool pay_for_receives(struct ibtwin_program *program, const struct ibtwin_recv_wr *first);

#endif
