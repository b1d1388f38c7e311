/* How a call fails: it fills in a `struct error` and returns false or NULL. */
#ifndef IBTWIN_MODEL_ERROR_H
#define IBTWIN_MODEL_ERROR_H

#include "model/base.h"

enum error_kind {
    ERROR_NONE,
    ERROR_INPUT,   /* the user can mend it */
    ERROR_MACHINE, /* out of memory, or output that could not be written */
};

struct error {
    enum error_kind kind;
    char message[1024]; /* "place: what is wrong; remedy", with no final stop or newline */
};

/* These all return false, so that a caller can write `return error_input(...)`. */
bool error_input(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_machine(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_out_of_memory(struct error *error);

/* Puts "PLACE: " before the message of an input error. */
bool error_at(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
