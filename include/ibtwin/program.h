/*
 * What a program on a simulated host can do beside verbs: pass time, use memory, and report.
 *
 * Programs run one at a time, in the thread that runs the simulation, so they can share C variables
 * without locks. Their own code takes no simulated time. A call that fails makes the verdict
 * `error`, unless the program is allowed errors; a timeout does not. NULL for a pointer that a call
 * needs gives IBTWIN_EINVAL.
 */
#ifndef IBTWIN_PROGRAM_H
#define IBTWIN_PROGRAM_H

#include "ibtwin/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Valid inside the program's function, and only there. */
struct ibtwin_program;

/* Once a call has given IBTWIN_ECANCELED, all do, and the function should clean up and return. */
typedef void ibtwin_program_function(struct ibtwin_program *self, void *argument);

/* Why the latest call failed, until another does. */
const char *ibtwin_program_error(const struct ibtwin_program *self);

/* Time. */

uint64_t ibtwin_now_ps(const struct ibtwin_program *self);
enum ibtwin_status ibtwin_sleep(struct ibtwin_program *self, uint64_t duration_ps);
/* Uses one core for so long. When more programs compute than there are cores, all slow down. */
enum ibtwin_status ibtwin_compute(struct ibtwin_program *self, uint64_t duration_ps);

/* The host's memory. It is sparse: a page whose bytes are all alike costs nothing. */

/* Page-aligned, with every byte set to `fill`. It lasts as long as the simulation. */
enum ibtwin_status ibtwin_alloc(struct ibtwin_program *self, uint64_t bytes, uint8_t fill,
                                uint64_t *address);
enum ibtwin_status ibtwin_load(struct ibtwin_program *self, uint64_t address, void *into,
                               size_t bytes);
enum ibtwin_status ibtwin_store(struct ibtwin_program *self, uint64_t address, const void *from,
                                size_t bytes);
enum ibtwin_status ibtwin_fill(struct ibtwin_program *self, uint64_t address, uint64_t bytes,
                               uint8_t value);
/* Eight bytes, little-endian, as atomics see them. */
enum ibtwin_status ibtwin_load_u64(struct ibtwin_program *self, uint64_t address, uint64_t *value);
enum ibtwin_status ibtwin_store_u64(struct ibtwin_program *self, uint64_t address, uint64_t value);
/* Whether every byte of the range is `value`. */
enum ibtwin_status ibtwin_all_bytes(struct ibtwin_program *self, uint64_t address, uint64_t bytes,
                                    uint8_t value, bool *all);

/* Memory that is held elsewhere, such as by another process. Neither function may call the API. */
struct ibtwin_outside_memory {
    void (*read)(void *context, uint64_t offset, void *into, size_t bytes);
    void (*write)(void *context, uint64_t offset, const void *from, size_t bytes);
    void *context; /* it must last as long as the simulation */
};

#define IBTWIN_MAPPING_BYTES (UINT64_C(1) << 48)

/* Gives it IBTWIN_MAPPING_BYTES of the host's addresses, from *address on, for loads and DMA alike.
 */
enum ibtwin_status ibtwin_map_memory(struct ibtwin_program *self,
                                     const struct ibtwin_outside_memory *outside,
                                     uint64_t *address);

/* Waiting. */

/* Until those eight bytes hold `value`. */
enum ibtwin_status ibtwin_wait_u64(struct ibtwin_program *self, uint64_t address, uint64_t value,
                                   uint64_t timeout_ps);

/*
 * Until `condition` is true. It is tried at once, and again whenever the host's memory, variables,
 * completions or events change. It may load from memory, and must not block or change anything.
 */
enum ibtwin_status ibtwin_wait_until(struct ibtwin_program *self,
                                     bool (*condition)(struct ibtwin_program *self, void *argument),
                                     void *argument, uint64_t timeout_ps);

/* Has every waiting program, on every host, try its condition again: for a change to C variables.
 */
enum ibtwin_status ibtwin_notify_all(struct ibtwin_program *self);

/* Results. Names are copied. */

/* The host's programs share its variables, which start at 0 and end up in the summary. */
enum ibtwin_status ibtwin_set_variable(struct ibtwin_program *self, const char *name,
                                       int64_t value);
int64_t ibtwin_variable(const struct ibtwin_program *self, const char *name);

/* Adds a sample, from `start_ps` until now, to the summary's measures.NAME. */
enum ibtwin_status ibtwin_measure(struct ibtwin_program *self, const char *name, uint64_t start_ps);

/* If it does not hold, ends the run as `assertion_failed`, and gives IBTWIN_ECANCELED. */
enum ibtwin_status ibtwin_assert(struct ibtwin_program *self, bool holds, const char *what);

/* Below `limit`, from the program's own stream, which follows from the seed and its name. */
uint64_t ibtwin_random(struct ibtwin_program *self, uint64_t limit);

#ifdef __cplusplus
}
#endif

#endif
