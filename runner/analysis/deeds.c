#include "runner/analysis/deeds.h"

#include <inttypes.h>
#include <stdio.h>

struct phrase deed_text(struct deed deed)
{
    static const char *const others[] = {"receive", "store", "load"};
    const char *name = deed.operation < WR_OPCODE_COUNT ? wr_opcodes[deed.operation].name
                                                        : others[deed.operation - DEED_RECEIVE];
    char wr_id[32] = "";
    if (deed.operation <= DEED_RECEIVE)
        snprintf(wr_id, sizeof wr_id, " (wr_id %" PRIu64 ")", deed.origin.wr_id);
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "the %s%s of %s", name, wr_id,
             origin_place(&deed.origin).text);
    return phrase;
}

struct phrase extent_text(const struct cluster *cluster, struct extent extent)
{
    uint64_t bytes = extent.end - extent.start;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 " byte%s at %s", bytes,
             bytes == 1 ? "" : "s", address_text(cluster, extent.start).text);
    return phrase;
}
