#include "runner/scenario/section_ipoib.h"

#include <inttypes.h>

#include "model/wire/global.h"
#include "runner/scenario/section_traffic.h"

/* RFC 4391: transient and link-local, then the signature of IPv4. The P_Key follows. */
#define BROADCAST_PREFIX UINT64_C(0xFF12401B00000000)

enum {
    /* A socket's buffer is charged about 1 KiB for a packet, however short. */
    USUAL_DEPTH = 1024,
};

static const char *const modes[] = {[IPOIB_DATAGRAM] = "datagram", [IPOIB_CONNECTED] = "connected"};

const char *ipoib_mode_name(uint32_t index)
{
    return index < COUNT_OF(modes) ? modes[index] : NULL;
}

bool begin_ipoib(struct reader *reader, const struct item *pattern,
                 struct traffic_description *traffic)
{
    if (reader->scenario->is_roce)
        return REFUSE(reader, pattern,
                      "ipoib runs only over InfiniBand, as Ethernet carries IP itself; use "
                      "fabric.kind infiniband, or the pattern pairs");
    traffic->op = TRAFFIC_SEND;
    traffic->depth = USUAL_DEPTH;
    traffic->qps = 1;
    traffic->threads = UINT32_MAX;
    traffic->uses_events = true; /* the kernel takes interrupts, and never spins */
    return true;
}

/* The driver settles the other attributes. Datagram mode has only the first few of these. */
static const char *const attributes[] = {
    "path_mtu",       "sl",    "pkey",       "timeout",        "retry_cnt",
    "retransmission", "setup", "cm_timeout", "max_cm_retries", "out_of_order_placement"};
enum {
    DATAGRAM_ATTRIBUTE_COUNT = 3
};

static bool has_attribute(enum ipoib_mode mode, const char *name)
{
    size_t count = mode == IPOIB_CONNECTED ? COUNT_OF(attributes) : DATAGRAM_ATTRIBUTE_COUNT;
    for (size_t i = 0; i < count; i++)
        if (strcmp(attributes[i], name) == 0)
            return true;
    return false;
}

static bool check_attributes(struct reader *reader, const struct item *item, enum ipoib_mode mode)
{
    FOR_EACH_ITEM (member, item) {
        if (has_attribute(mode, member.name))
            continue;
        if (!section_find_key(reader, &connection_section, &member))
            return false;
        return REFUSE(reader, &member, "%s",
                      has_attribute(IPOIB_CONNECTED, member.name)
                          ? "datagram mode has no connections; remove it, or use mode connected"
                          : "the driver of pattern ipoib settles it; remove it, or use pattern "
                            "pairs");
    }
    return true;
}

/* That of the group or the entry which has the same MGID already, or else the first free one. */
static uint32_t broadcast_lid(const struct scenario *scenario, const union ibtwin_gid *gid)
{
    for (uint32_t i = 0; i < scenario->group_count; i++)
        if (memcmp(scenario->groups[i].mgid.gid.raw, gid->raw, sizeof gid->raw) == 0)
            return scenario->groups[i].mlid;
    for (uint32_t i = 0; i + 1 < scenario->traffic_count; i++)
        if (memcmp(scenario->traffic[i].ipoib.broadcast_gid.raw, gid->raw, sizeof gid->raw) == 0)
            return scenario->traffic[i].ipoib.broadcast_lid;
    uint32_t lid = WIRE_FIRST_MULTICAST_LID;
    while (scenario_has_group_lid(scenario, lid))
        lid++;
    return lid;
}

static bool name_broadcast_group(struct reader *reader, const struct item *item,
                                 struct traffic_description *traffic)
{
    struct ipoib_description *ipoib = &traffic->ipoib;
    uint64_t pkey = traffic->connection.usual.pkey | WIRE_PKEY_FULL_MEMBER;
    wire_make_gid(ipoib->broadcast_gid.raw, BROADCAST_PREFIX | pkey << 16, UINT32_MAX);
    uint32_t lid = broadcast_lid(reader->scenario, &ipoib->broadcast_gid);
    if (!wire_is_multicast_lid(lid))
        return REFUSE(reader, item,
                      "no multicast LID is left for its broadcast group; use fewer partitions");
    ipoib->broadcast_lid = (uint16_t)lid;
    /* A routing engine has no SL for a group, so broadcasts take 0 unless the entry names one. */
    if (traffic->connection.usual.sl == UNSET)
        reader->scenario->program_sls |= ONLY(0);
    return true;
}

/* Without what the pattern refuses, so that the resolved scenario can be read again. */
static cJSON *keep_attributes(cJSON *resolved, enum ipoib_mode mode)
{
    for (cJSON *member = resolved->child, *next; member; member = next) {
        next = member->next;
        if (!has_attribute(mode, member->string))
            cJSON_DetachItemViaPointer(resolved, member);
    }
    return resolved;
}

cJSON *read_ipoib_connection(struct reader *reader, const struct key *key, const struct item *item,
                             void *target)
{
    (void)key;
    struct traffic_description *traffic = target;
    struct ipoib_description *ipoib = &traffic->ipoib;
    bool is_connected = ipoib->mode == IPOIB_CONNECTED;
    struct item completed = *item;
    if (cJSON_IsObject(item->json)) {
        cJSON *json = json_copy(reader->arena, item->json);
        if (!json || !check_attributes(reader, item, ipoib->mode) ||
            (is_connected && !json_member(json, "setup") &&
             !json_append(json, "setup", json_string(reader->arena, "cm"))))
            return NULL;
        completed.json = json;
    }
    cJSON *resolved = list_members(reader, traffic)
                          ? read_connection(reader, &completed, traffic->members, traffic)
                          : NULL;
    if (!resolved || !name_broadcast_group(reader, item, traffic))
        return NULL;
    struct connection_end *end = &traffic->connection.usual;
    end->end_to_end_credits = false; /* the receives of all connections are in one shared queue */
    ipoib->mtu_bytes = IPOIB_CONNECTED_MTU_BYTES;
    if (!is_connected) {
        end->type = IBTWIN_QPT_UD;
        end->out_of_order_placement = false;
        ipoib->mtu_bytes = end->path_mtu - IPOIB_HEADER_BYTES;
    }
    return keep_attributes(resolved, ipoib->mode);
}

cJSON *read_ipoib_mtu(struct reader *reader, const struct key *key, const struct item *item,
                      void *target)
{
    const struct traffic_description *traffic = target;
    uint32_t most_bytes = traffic->ipoib.mtu_bytes;
    cJSON *resolved = read_by_type(reader, key, item, target);
    if (resolved && traffic->ipoib.mtu_bytes > most_bytes)
        return REFUSE(reader, item,
                      "got %" PRIu32 ", but a datagram is one packet with a header of %d bytes; "
                      "use at most %" PRIu32 ", or mode connected",
                      traffic->ipoib.mtu_bytes, IPOIB_HEADER_BYTES, most_bytes);
    return resolved;
}

cJSON *read_ipoib_window(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    const struct traffic_description *traffic = target;
    cJSON *resolved = read_by_type(reader, key, item, target);
    uint32_t least_bytes = ipoib_segment_bytes(&traffic->ipoib);
    if (resolved && traffic->ipoib.window_bytes < least_bytes)
        return REFUSE(reader, item,
                      "got %" PRIu32 ", too small for one segment; use at least %" PRIu32
                      ", or a smaller mtu",
                      traffic->ipoib.window_bytes, least_bytes);
    return resolved;
}
