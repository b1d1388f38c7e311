/* Draws the sizes of messages. */
#ifndef IBTWIN_RUNNER_HOST_SIZES_H
#define IBTWIN_RUNNER_HOST_SIZES_H

#include "model/random.h"
#include "runner/scenario/description.h"

uint32_t sizes_draw(const struct size_distribution *sizes, gsl_rng *random);

#endif
