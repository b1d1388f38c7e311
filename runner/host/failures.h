/*
 * Gives the cause of an error, and not only its status. It looks at both ends and at the fabric, so
 * it runs at the moment of failure, before a program can reset or destroy anything.
 */
#ifndef IBTWIN_RUNNER_HOST_FAILURES_H
#define IBTWIN_RUNNER_HOST_FAILURES_H

#include "runner/host/cluster.h"

/* For a request that failed itself, as opposed to being flushed behind one. */
void explain_failed_send(const struct hca_qp *qp, const struct hca_send *request, bool is_excused);

/* At the end of a run: what a responder turned down or dropped that no requester was told of. */
void explain_responder(const struct hca_qp *qp, bool is_excused);

struct cause {
    const struct finding_kind *kind;
    char text[400]; /* a clause, without a capital or a full stop */
};

/* Why an RC requester gets no answer, as far as that lies with the peer or the route; else no kind.
 */
struct cause cause_of_silence(const struct hca_qp *qp);

#endif
