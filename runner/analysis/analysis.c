#include "runner/analysis/analysis.h"

#include "runner/analysis/hazards.h"

bool analysis_attach(struct world *world)
{
    return hazards_attach(world_cluster(world));
}
