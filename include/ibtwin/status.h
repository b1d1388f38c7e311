/* What every call of the ibtwin API returns. */
#ifndef IBTWIN_STATUS_H
#define IBTWIN_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A call that can fail returns one of these, and gives its results through pointers. */
enum ibtwin_status {
    IBTWIN_OK = 0,
    IBTWIN_EINVAL,    /* an argument, or the state of an object, does not allow it */
    IBTWIN_ENOMEM,    /* a simulated queue or table is full */
    IBTWIN_EBUSY,     /* the object is still in use */
    IBTWIN_EFAULT,    /* the range is not allocated on this host */
    IBTWIN_ENOENT,    /* nothing has that name */
    IBTWIN_ETIMEDOUT, /* a wait ended by its timeout, which is no failure */
    IBTWIN_ECANCELED, /* the run is over, or the host was killed: the program must return */
    IBTWIN_EMACHINE,  /* the real machine is out of memory, or could not write */
};

/* "EINVAL" and so on. */
const char *ibtwin_status_name(enum ibtwin_status status);

/* Simulated time is in picoseconds. */
#define IBTWIN_NS UINT64_C(1000)
#define IBTWIN_US UINT64_C(1000000)
#define IBTWIN_MS UINT64_C(1000000000)
#define IBTWIN_NO_TIMEOUT UINT64_MAX

#ifdef __cplusplus
}
#endif

#endif
