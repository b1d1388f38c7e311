/* The adapter as the transport core sees it. */
#ifndef IBTWIN_HCA_CORE_DEVICE_H
#define IBTWIN_HCA_CORE_DEVICE_H

#include "hca/hca.h"

/* For QPs that are each inside a struct hca_qp. */
struct qp_device core_device(const struct hca_profile *profile);

#endif
