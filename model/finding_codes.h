/* Every code that a finding can have, sorted. .ci/check-findings holds it to the source. */
#ifndef IBTWIN_MODEL_FINDING_CODES_H
#define IBTWIN_MODEL_FINDING_CODES_H

#include "model/base.h"

extern const char *const finding_codes[];
extern const size_t finding_code_count;

#endif
