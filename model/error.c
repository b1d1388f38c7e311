#include "model/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF_LIKE(3, 0)
static void error_set(struct error *error, enum error_kind kind, const char *format, va_list args)
{
    error->kind = kind;
    vsnprintf(error->message, sizeof error->message, format, args);
}

bool error_input(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set(error, ERROR_INPUT, format, args);
    va_end(args);
    return false;
}

bool error_machine(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set(error, ERROR_MACHINE, format, args);
    va_end(args);
    return false;
}

bool error_out_of_memory(struct error *error)
{
    return error_machine(error, "out of memory; use a smaller fabric or fewer connections");
}

bool error_at(struct error *error, const char *format, ...)
{
    if (error->kind != ERROR_INPUT)
        return false;
    struct error cause = *error;
    struct error place;
    va_list args;
    va_start(args, format);
    error_set(&place, ERROR_INPUT, format, args);
    va_end(args);
    return error_input(error, "%s: %s", place.message, cause.message);
}
