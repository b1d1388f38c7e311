/* What the files of the verbs share with each other. */
#ifndef IBTWIN_HCA_VERBS_INTERNAL_H
#define IBTWIN_HCA_VERBS_INTERNAL_H

#include "hca/verbs/objects.h"
#include "model/grow.h"

/* Returns from the caller unless the status is IBTWIN_OK. */
#define TRY(expression)                                                                            \
    do {                                                                                           \
        enum ibtwin_status tried = (expression);                                                   \
        if (tried != IBTWIN_OK)                                                                    \
            return tried;                                                                          \
    } while (0)

/* device.c. Handles start with a struct verbs_object, and `what` names their kind. */
enum ibtwin_status object_check(struct verbs_call *call, const void *handle, const char *what);
/* Refuses one that is in use, by `users`. */
enum ibtwin_status object_destroy(struct verbs_call *call, void *handle, const char *what,
                                  const char *users);
/* Zeroed but for its struct verbs_object. NULL when memory is out. */
void *object_create(struct verbs_call *call, size_t bytes);
enum ibtwin_status check_limit(struct verbs_call *call, const char *name, uint64_t value,
                               uint64_t least, uint64_t most);
enum ibtwin_status check_address(struct verbs_call *call, const struct ibtwin_ah_attr *attr);

/* addresses.c. The GRH that packets to the address carry, which may be NULL. */
enum ibtwin_status route_keep(struct verbs_call *call, const struct ibtwin_ah_attr *attr,
                              const struct wire_grh **grh);
/* By its LID, or on RoCE by its GID. */
struct hca_address route_address(const struct hca *hca, const struct ibtwin_ah_attr *attr);

/* keys.c */
enum ibtwin_status key_create(struct verbs_call *call, struct ibtwin_pd *pd,
                              struct verbs_key **entry);
/* By its index alone, on this device. NULL if there is none. */
struct verbs_key *key_find(const struct verbs_device *device, uint32_t key);
bool keys_resolve(struct hca_qp *hca_qp, const struct qp_span *span, enum qp_access access,
                  struct memory_ranges *memory);
bool range_is_within(uint64_t address, uint64_t bytes, uint64_t start, uint64_t length);

/* windows.c */
enum ibtwin_status window_check_bind(struct verbs_call *call, const struct ibtwin_send_wr *wr,
                                     enum ibtwin_mw_type type);
/* For a request that has passed that check. */
void window_prepare_bind(struct verbs_call *call, struct posted_send *posted,
                         const struct ibtwin_send_wr *wr);
bool window_execute(struct hca_qp *hca_qp, const struct hca_send *request);
bool window_invalidate(struct hca_qp *hca_qp, uint32_t rkey);
void windows_unbind_from(const struct ibtwin_qp *qp);

/* cq.c */
void cq_complete(struct ibtwin_cq *cq, const struct verbs_completion *completion,
                 uint64_t send_number, bool is_solicited);
void cq_forget_qp(struct ibtwin_cq *cq, const struct ibtwin_qp *qp);

/* send_queue.c */
void send_queue_complete(struct hca_qp *hca_qp, struct hca_send *request);
/* Copies a scatter list into `room`, and gives its total length, or more than any message's. */
uint32_t buffer_list_copy(struct buffer_list *list, struct ibtwin_sge *room,
                          const struct ibtwin_sge *entries, uint32_t count);
enum ibtwin_status buffer_list_check(struct verbs_call *call, const struct ibtwin_sge *entries,
                                     uint32_t count, uint32_t max_sge);

/* receive_queue.c */
struct receive_request *receive_queue_take(struct hca_qp *hca_qp, const struct wire_packet *packet,
                                           uint32_t least_bytes);
void receive_queue_complete(struct hca_qp *hca_qp, struct receive_request *request);
void receive_queue_flush(struct ibtwin_qp *qp);
void receive_discard(struct verbs_device *device, struct posted_receive *posted);
void receive_queue_discard(struct receive_queue *queue);

/* qp.c: both drop every request without a completion (Q5). The second also clears its CQs of it. */
void qp_discard_work(struct ibtwin_qp *qp);
void qp_return_to_reset(struct ibtwin_qp *qp);

#endif
