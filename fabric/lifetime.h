/* A switch discards packets that it has held for too long, which is what breaks a credit loop (L9).
 */
#ifndef IBTWIN_FABRIC_LIFETIME_H
#define IBTWIN_FABRIC_LIFETIME_H

#include "fabric/switch.h"

/* One alarm serves the whole switch: it runs only while packets wait, and looks through them all.
 */
void lifetime_init(struct ib_switch *device);

static inline void lifetime_note_first_packet(struct ib_switch *device, const struct packet *packet)
{
    if (device->lifetime_ps)
        alarm_set(&device->expiry, device->kernel,
                  max_u64(packet->tail_ps + device->lifetime_ps, device->kernel->now_ps));
}

#endif
