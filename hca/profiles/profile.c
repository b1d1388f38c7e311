#include "hca/profiles/profile.h"

const struct hca_profile hca_profiles[] = {
    /* For teaching and for checking against arithmetic: nothing in it takes any time. */
    {
        .name = "ideal",
        .ack_every = 16,
        .max_qp_rd_atom = 255,
        .max_qp_init_rd_atom = 255,
        .timeout_factor = 1,
        .buffer_bytes = 128 * 1024,
    },
};

const size_t hca_profile_count = COUNT_OF(hca_profiles);
