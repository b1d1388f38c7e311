#include "hca/transport/work.h"

#define STATUS(name) [WC_##name] = #name

const char *wc_status_name(enum wc_status status)
{
    static const char *const names[] = {
        STATUS(SUCCESS),      STATUS(LOC_LEN_ERR),     STATUS(WR_FLUSH_ERR),
        STATUS(BAD_RESP_ERR), STATUS(REM_INV_REQ_ERR), STATUS(REM_ACCESS_ERR),
        STATUS(REM_OP_ERR),   STATUS(RETRY_EXC_ERR),   STATUS(RNR_RETRY_EXC_ERR),
    };
    return names[status];
}
