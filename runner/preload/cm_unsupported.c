/*
 * The rest of librdmacm: ECE and rsockets. None looks at its arguments, and all fail with -1, so
 * one signature serves. That is why this file cannot include the library's headers.
 */
#include "runner/preload/call.h"

#define UNSUPPORTED(name)                                                                          \
    STAND_IN int64_t name(void);                                                                   \
    STAND_IN int64_t name(void)                                                                    \
    {                                                                                              \
        refuse_unsupported(#name);                                                                 \
        return -1;                                                                                 \
    }

UNSUPPORTED(rdma_get_remote_ece)
UNSUPPORTED(rdma_reject_ece)
UNSUPPORTED(rdma_set_local_ece)
UNSUPPORTED(raccept)
UNSUPPORTED(rbind)
UNSUPPORTED(rclose)
UNSUPPORTED(rconnect)
UNSUPPORTED(rfcntl)
UNSUPPORTED(rgetpeername)
UNSUPPORTED(rgetsockname)
UNSUPPORTED(rgetsockopt)
UNSUPPORTED(riomap)
UNSUPPORTED(riounmap)
UNSUPPORTED(riowrite)
UNSUPPORTED(rlisten)
UNSUPPORTED(rpoll)
UNSUPPORTED(rread)
UNSUPPORTED(rreadv)
UNSUPPORTED(rrecv)
UNSUPPORTED(rrecvfrom)
UNSUPPORTED(rrecvmsg)
UNSUPPORTED(rselect)
UNSUPPORTED(rsend)
UNSUPPORTED(rsendmsg)
UNSUPPORTED(rsendto)
UNSUPPORTED(rsetsockopt)
UNSUPPORTED(rshutdown)
UNSUPPORTED(rsocket)
UNSUPPORTED(rwrite)
UNSUPPORTED(rwritev)
