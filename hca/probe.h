/* Looks on as an adapter works. It must change nothing that the adapter reads. */
#ifndef IBTWIN_HCA_PROBE_H
#define IBTWIN_HCA_PROBE_H

struct hca;
struct hca_qp;
struct hca_send;
struct packet;
struct receive_request;

struct hca_probe {
    void (*posted)(const struct hca_qp *qp, const struct hca_send *request);
    void (*send_completed)(const struct hca_qp *qp, const struct hca_send *request);
    void (*receive_completed)(const struct hca_qp *qp, const struct receive_request *request);
    /* Just before the core has a packet or its timer rings, and then just after. */
    void (*entering)(struct hca_qp *qp);
    void (*received)(const struct hca_qp *qp, const struct packet *packet);
    void (*expired)(const struct hca_qp *qp);
    /* An early packet is kept for its turn. */
    void (*held)(const struct hca_qp *qp, const struct packet *packet);
    /* A packet that no QP's core gets: it is for the adapter itself, or for nobody. */
    void (*diverted)(const struct hca *hca, const struct packet *packet);
    /* The QP's state, or what its send queue waits for, may have changed or be about to. */
    void (*reviewed)(struct hca_qp *qp);
};

#define PROBE(hca, hook, ...) ((hca)->probe ? (hca)->probe->hook(__VA_ARGS__) : (void)0)

#endif
