/* The whole C API of libibtwin. docs/api.md is its guide. */
#ifndef IBTWIN_IBTWIN_H
#define IBTWIN_IBTWIN_H

#include "ibtwin/cm.h"
#include "ibtwin/program.h"
#include "ibtwin/simulation.h"
#include "ibtwin/status.h"
#include "ibtwin/verbs.h"

#endif
