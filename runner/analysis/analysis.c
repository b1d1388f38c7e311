#include "runner/analysis/analysis.h"

bool analysis_attach(struct world *world)
{
    return world != NULL;
}
