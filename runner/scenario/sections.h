/* The parts of a scenario. Each has a file, and a row in the table of scenario.c. */
#ifndef IBTWIN_RUNNER_SCENARIO_SECTIONS_H
#define IBTWIN_RUNNER_SCENARIO_SECTIONS_H

#include "runner/scenario/keys.h"
#include "runner/scenario/params.h"
#include "runner/scenario/scenario.h"
#include "runner/scenario/symbols.h"

/* A buffer must have room for a packet's headers beside its payload. */
#define HEADROOM_BYTES 64
#define MIN_MTU_BYTES 256
#define BUFFER_RANGE .min = MIN_MTU_BYTES + HEADROOM_BYTES, .max = 1 << 30
#define MAX_QUEUE_DEPTH (1 << 20)
#define REMOTE_RIGHTS                                                                              \
    (IBTWIN_ACCESS_REMOTE_WRITE | IBTWIN_ACCESS_REMOTE_READ | IBTWIN_ACCESS_REMOTE_ATOMIC)

struct scenario_document {
    cJSON *resolved;
    struct attachment files[ATTACHED_COUNT]; /* one that is absent has no name */
    struct departure *first_departure, *last_departure;
    const struct text_file *wrapped; /* while reading: a topology given in place of a scenario */
    bool skips_tables, has_commands;
    struct hca_profile hca; /* of the hosts that `hosts` does not name */
    struct name_index traffic_names;
    uint64_t connection_count;
    uint32_t largest_mtu_bytes;
    bool has_global_routes;
    struct params params;
    struct change *changes;
    struct symbols symbols;
    uint64_t code_nodes;
    /* Of the entry that is being read, for all of its instances. */
    const struct program_code *shared_code;
    bool *at_is_used;
    /* For host_set.c: a host is in the current set if its mark is the set's. */
    uint32_t *host_marks, mark;
    uint32_t *hosts_found;
    bool *host_is_used; /* by the traffic entries read so far */
};

extern const struct section scenario_section, fabric_section, hca_section, host_section,
    traffic_section, connection_section, fault_section, bounds_section, variant_section,
    region_section, window_section, pair_section, program_section, choice_section;
/* The attributes of any end, and those that an end in `connections` has beside. */
extern const struct section end_section, own_end_section;

/* The readers of top-level keys. Their target is the scenario. */
key_reader read_fabric, read_hca, read_hosts, read_traffic, read_faults, read_expect, read_memory,
    read_windows, read_connections, read_programs, read_choices;

extern const struct section qos_section;
key_reader read_qos;

/* A path in the scenario, as seen from the working directory. NULL when memory is out. */
const char *beside_scenario(struct reader *reader, const char *path);

/* What an entry of `expect` may be, beside bounds. */
extern const struct key expected_value;
/* Checks an `expect` whose params have not been put in. */
key_reader check_expect;

/* For the hosts that take part in a traffic entry. */
cJSON *read_connection(struct reader *reader, const struct item *item, struct host_list hosts,
                       struct traffic_description *traffic);

/* The defaults that depend on the adapters, and on a traffic entry's depth if there is one. */
struct connection_end preset_end(const struct scenario *scenario, struct host_list hosts,
                                 uint32_t depth);
/* Holds one end against its adapter. `usual` is what it would be without `at`. */
bool check_end(struct reader *reader, const struct item *item, const struct connection_end *usual,
               const struct connection_end *end, uint32_t host, uint32_t depth);

/* A list of the key's choices, or "all", as enum ibtwin_access_flags. */
key_reader read_rights;
#define RIGHTS_LIST .read = read_rights, .word = "all", .prefixes = right_prefixes
extern const char *const right_prefixes[];
const char *remote_right_name(uint32_t index);

/* What the host has under that name. If there is none yet, it takes the next position. */
bool find_or_add(struct reader *reader, enum symbol_kind kind, uint32_t host, const char *name,
                 uint32_t *count, uint32_t *position);
/* A host's protection domain, added if need be. A NULL name is its default one. */
bool find_pd(struct reader *reader, uint32_t host, const char *name, uint32_t *pd);
/* Fills in the scenario's `pds`, once all have been found. */
bool list_pds(struct reader *reader);

/* Refuses a buffer that could never hold a whole packet. */
bool check_buffers(struct reader *reader, const struct item *root);

extern const struct section sm_section;
extern const struct section adaptive_section, congestion_section;
key_reader read_adaptive_routing, read_congestion_control;
extern const struct section pfc_section;
key_reader read_pfc;

#endif
