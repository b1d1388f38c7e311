/* The settings of priority flow control (C3). Sizes are for each input port and priority. */
#ifndef IBTWIN_MODEL_PFC_SETTINGS_H
#define IBTWIN_MODEL_PFC_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#define PFC_AUTO UINT64_MAX

struct pfc_settings {
    uint8_t priorities; /* a bit for each that is paused; the others drop. 0 without PFC */
    uint64_t xoff_bytes, xon_bytes, headroom_bytes; /* a switch's; each may be PFC_AUTO */
    uint32_t quanta;                                /* what a pause asks for, in 512-bit times */
    uint64_t watchdog_ps;                           /* 0 for none */
};

#endif
