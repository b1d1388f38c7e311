#include "runner/preload/call.h"

void system_attached(void)
{
}

void system_take_signals(uint64_t signals)
{
    (void)signals;
}
