/* Which memory an x86-64 instruction is about to touch. */
#ifndef IBTWIN_RUNNER_PRELOAD_INSTRUCTION_H
#define IBTWIN_RUNNER_PRELOAD_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct touched {
    uint64_t address;
    uint32_t bytes; /* of its operand: 0 without one, and perhaps more than it touches */
    bool may_push;
};

/* For the instruction at REG_RIP. False for one with other effects, such as a system call. */
bool instruction_touches(const greg_t *registers, struct touched *touched);

#endif
