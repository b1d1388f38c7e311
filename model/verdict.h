/* How a run ended. */
#ifndef IBTWIN_MODEL_VERDICT_H
#define IBTWIN_MODEL_VERDICT_H

enum verdict {
    VERDICT_OK,
    VERDICT_ASSERTION_FAILED,
    VERDICT_ERROR,    /* a failed completion or call, or a fatal event */
    VERDICT_DEADLOCK, /* unfinished, and nothing can move */
    VERDICT_LIVELOCK,
    VERDICT_TIME_LIMIT,
    VERDICT_INTERRUPTED, /* from outside, whatever else had happened by then */
};

extern const char *const verdict_names[VERDICT_INTERRUPTED + 1];

static inline const char *verdict_name(enum verdict verdict)
{
    return verdict_names[verdict];
}

#endif
