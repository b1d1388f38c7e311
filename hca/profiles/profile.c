#include "hca/profiles/profile.h"

#include "ibtwin/verbs_types.h"

/* For teaching and for checking against arithmetic: nothing in it takes any time. */
const struct hca_profile hca_ideal = {
    .name = "ideal",
    .ack_every = 16,
    .max_qp_rd_atom = 255,
    .max_qp_init_rd_atom = 255,
    .timeout_factor = 1,
    .buffer_bytes = 128 << 10,
    .max_qp = HCA_MOST_QPS,
    .max_qp_wr = 1 << 20,
    .max_sge = IBTWIN_MAX_SGE,
    .max_cqe = HCA_MOST_COMPLETIONS,
    .pcie_width = 16,
    .pcie_payload_bytes = 256,
};

const struct hca_profile *const hca_profiles[] = {&hca_ideal, &hca_connectx_3, &hca_connectx_5,
                                                  &hca_connectx_6, &hca_connectx_7};
const size_t hca_profile_count = COUNT_OF(hca_profiles);
