#include "model/verdict.h"

const char *const verdict_names[VERDICT_INTERRUPTED + 1] = {
    [VERDICT_OK] = "ok",
    [VERDICT_ASSERTION_FAILED] = "assertion_failed",
    [VERDICT_ERROR] = "error",
    [VERDICT_DEADLOCK] = "deadlock",
    [VERDICT_LIVELOCK] = "livelock",
    [VERDICT_TIME_LIMIT] = "time_limit",
    [VERDICT_INTERRUPTED] = "interrupted",
};
