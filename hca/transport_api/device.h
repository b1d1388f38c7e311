/* The least adapter that the core can run in: its memory is the caller's, and is written at once.
 */
#ifndef IBTWIN_HCA_TRANSPORT_API_DEVICE_H
#define IBTWIN_HCA_TRANSPORT_API_DEVICE_H

#include "hca/transport/qp.h"
#include "ibtwin/transport.h"

/* Each starts with the core's part, so that a pointer to that is one to the whole. */

struct user_send {
    struct send_request core;
    uint64_t wr_id;
    uint8_t *buffer;
    bool is_signaled;
};

struct user_receive {
    struct receive_request core; /* its `next` is ours until the core takes it */
    uint8_t *buffer;
    struct ibtwin_wc wc; /* as much as is known before it completes */
};

struct ibtwin_transport_qp {
    struct qp core;
    struct qp_device device;
    struct ibtwin_transport_init_attr init;
    struct receive_request *first_receive, *last_receive;
    uint32_t receive_count;
    enum qp_side next_side;
};

struct qp_device user_device(const struct ibtwin_transport_init_attr *init);

/* NULL if the span is the peer's, and its key does not allow that. */
uint8_t *user_memory(const struct ibtwin_transport_qp *qp, const struct qp_span *span,
                     enum qp_access access);

/* The oldest that the core has not taken, or NULL. */
struct user_receive *user_pop_receive(struct ibtwin_transport_qp *qp);

#endif
