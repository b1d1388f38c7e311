#include "runner/scenario/perftest_header.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct operation {
    const char *name, *title, *bandwidth_tool, *latency_tool;
} operations[] = {
    {"write", "rdma_write", "write_bw", "write_lat"},
    {"read", "rdma_read", "read_bw", "read_lat"},
    {"atomic", "atomic", "atomic_bw", "atomic_lat"},
    {"send", "send", "send_bw", "send_lat"},
};

/* With the wording of the releases before 2.0, and the options for a table without its header. */
static const struct {
    const char *labels[2];
    const char *options[2];
} numbers[HEADER_NUMBER_COUNT] = {
    [HEADER_MTU] = {{"mtu"}, {" -m", " --mtu"}},
    [HEADER_INLINE] = {{"max inline data", "inline data is used up to"}, {" -I", " --inline_size"}},
    [HEADER_TX_DEPTH] = {{"tx depth", "each qp will post up to"}, {" -t", " --tx-depth"}},
    [HEADER_QPS] = {{"number of qps", "number of qp's running"}, {" -q", " --qp"}},
    [HEADER_READS] = {{"outstand reads", "number of outstanding reads is"}, {" -o", " --outs"}},
    [HEADER_CQ_MOD] = {{"cq moderation"}, {" -Q", " --cq-mod"}},
    [HEADER_POST_LIST] = {{"post list"}, {" -l", " --post_list"}},
};

static const char both_ways[] = "it is bidirectional, and the model's perftest sends one way";
static const char on_device[] = "its buffers are in a GPU's memory, which is not modelled";
static const char on_ethernet[] = "it ran over Ethernet, and the fit is for InfiniBand links";
static const char paced[] = "its rate was limited on purpose";
static const char immediate[] = "the model's perftest sends no immediate data";

static const struct {
    const char *sign, *obstacle;
} obstacles[] = {
    {"bidirectional bw", both_ways},
    {"multicast test", "it is multicast, and the model's perftest has one receiver"},
    {"dual-port : on", "it used two ports, and the model's adapter has one"},
    {"link type : ethernet", on_ethernet},
    {"transport type : iw", on_ethernet},
    {"connection type : raweth", on_ethernet},
    {"connection type : srd", "the SRD transport is not modelled"},
    {"rdma_write_imm", immediate},
    {"send_imm", immediate},
    {" --use_cuda", on_device},
    {" --use_rocm", on_device},
    {" --use_neuron", on_device},
    {"initializing cuda", on_device},
    {"cumemalloc", on_device},
    {"allocated gpu buffer", on_device},
    {"use rocm memory : on", on_device},
    {"use musa memory : on", on_device},
    {" --rate_limit", paced},
    {" --odp", "it used on-demand paging, which is not modelled"},
};

static void clear(struct perftest_header *header)
{
    *header = (struct perftest_header){0};
    for (size_t i = 0; i < HEADER_NUMBER_COUNT; i++)
        header->numbers[i] = NOT_STATED;
}

void header_reader_start(struct header_reader *reader)
{
    *reader = (struct header_reader){0};
    clear(&reader->header);
}

const char *perftest_operation_named(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (strstr(text, operations[i].bandwidth_tool) || strstr(text, operations[i].latency_tool))
            return operations[i].name;
    return NULL;
}

static const char *operation_of_title(const char *line)
{
    static const char *const endings[] = {" bw test", " latency test", " multicast test"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        for (size_t j = 0; strstr(line, endings[i]) && j < COUNT_OF(operations); j++)
            if (strstr(line, operations[j].title))
                return operations[j].name;
    return NULL;
}

static void read_number_after(const char *line, const char *label, uint32_t *number)
{
    const char *found = label ? strstr(line, label) : NULL;
    if (!found || (*label != ' ' && found > line && found[-1] != ' '))
        return;
    found += strlen(label);
    found += strspn(found, " :=");
    if (isdigit((unsigned char)*found))
        *number = (uint32_t)min_u64(strtoull(found, NULL, 10), NOT_STATED - 1);
}

static void read_transport(struct perftest_header *header, const char *name)
{
    if (strncasecmp(name, "uc", 2) == 0)
        header->transport = "uc";
    if (strncasecmp(name, "ud", 2) == 0)
        header->transport = "ud";
    if (strncasecmp(name, "dc", 2) == 0)
        header->obstacle = "the DC transport is not modelled";
}

static void read_settings(struct perftest_header *header, const char *line)
{
    for (size_t i = 0; i < HEADER_NUMBER_COUNT && !strstr(line, "recv post list"); i++)
        for (size_t j = 0; j < COUNT_OF(numbers[i].labels); j++)
            read_number_after(line, numbers[i].labels[j], &header->numbers[i]);
    if (strstr(line, "pcie relax order"))
        header->numbers[HEADER_RELAXED_ORDERING] = strstr(line, "relax order : on") != NULL;
    const char *type = strstr(line, "connection type : ");
    if (type)
        read_transport(header, type + strlen("connection type : "));
    if (strstr(line, "test with events"))
        header->uses_events = true;
    /* Only a client states its TX depth, which comes after this line. */
    if (strstr(line, "number of qps"))
        header->is_server = true;
    if (header->numbers[HEADER_TX_DEPTH] != NOT_STATED)
        header->is_server = false;
}

/* Whether some word of the line ends so. */
static bool has_ending(const char *line, const char *ending)
{
    for (const char *at = strstr(line, ending); at; at = strstr(at + 1, ending))
        if (!isgraph((unsigned char)at[strlen(ending)]))
            return true;
    return false;
}

static const char *operation_of_command(const char *line)
{
    bool names_tool = has_ending(line, "_bw") || has_ending(line, "_lat");
    return names_tool && strstr(line, "ib_") ? perftest_operation_named(line) : NULL;
}

/* Options without a value may share a dash, as in -aFb. */
static bool has_switch(const char *command, char letter)
{
    for (const char *at = strstr(command, " -"); at; at = strstr(at + 1, " -"))
        if (memchr(at + 2, letter, strspn(at + 2, "abeCFHNRUz")))
            return true;
    return false;
}

static const char *transport_option(const char *command)
{
    static const char *const options[] = {" -c", " --connection"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *found = strstr(command, options[i]);
        if (found)
            return found + strlen(options[i]) + strspn(found + strlen(options[i]), " =");
    }
    return "";
}

/* They count only for a table that was pasted without its header. */
static void read_options(struct header_reader *reader, const char *line)
{
    const char *command = strstr(line, "ib_");
    if (!command)
        return;
    struct perftest_header *header = &reader->header;
    for (size_t i = 0; i < HEADER_NUMBER_COUNT; i++)
        for (size_t j = 0; j < COUNT_OF(numbers[i].options); j++)
            read_number_after(command, numbers[i].options[j], &header->numbers[i]);
    header->uses_events = has_switch(command, 'e') || has_ending(command, " --events");
    read_transport(header, transport_option(command));
    if (has_switch(command, 'b') || has_ending(command, " --bidirectional"))
        header->obstacle = both_ways;
}

bool header_reader_take(struct header_reader *reader, const char *line, const char *as_typed)
{
    struct perftest_header *header = &reader->header;
    const char *titled = operation_of_title(line);
    const char *commanded = operation_of_command(line);
    if (titled) {
        clear(header);
        header->operation = titled;
        header->obstacle = reader->early_obstacle;
        reader->early_obstacle = NULL;
        reader->has_title = true;
    } else if (commanded) {
        header_reader_start(reader);
        header->operation = commanded;
        read_options(reader, as_typed);
    }
    read_settings(header, line);
    for (size_t i = 0; i < COUNT_OF(obstacles); i++)
        if (strstr(line, obstacles[i].sign))
            *(reader->has_title ? &header->obstacle : &reader->early_obstacle) =
                obstacles[i].obstacle;
    return titled || commanded;
}

struct perftest_header header_reader_use(struct header_reader *reader)
{
    if (reader->early_obstacle)
        reader->header.obstacle = reader->early_obstacle;
    reader->early_obstacle = NULL;
    reader->has_title = false;
    return reader->header;
}
