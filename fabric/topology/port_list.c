#include "fabric/topology/port_list.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "fabric/topology/scan.h"

static const char *const kind_words[] = {
    [DUMP_SWITCH] = "SW", [DUMP_ADAPTER] = "CA", [DUMP_ROUTER] = "RT"};

static bool find_kind(const char *text, enum dump_node_kind *kind)
{
    for (*kind = 0; *kind < COUNT_OF(kind_words); (*kind)++)
        if (kind_words[*kind] && strncmp(text, kind_words[*kind], 2) == 0)
            return true;
    return false;
}

bool is_listed_port(const char *line)
{
    enum dump_node_kind kind;
    return find_kind(line, &kind) && isblank((unsigned char)line[2]) &&
           isdigit((unsigned char)line[2 + strspn(line + 2, BLANKS)]);
}

/* "SW 19 3 0x00066a00ec002dea": the kind, LID, port and GUID. */
static bool take_end(char **at, struct listed_end *end)
{
    uint64_t lid = 0;
    uint64_t port = 0;
    *at += strspn(*at, BLANKS);
    if (!find_kind(*at, &end->kind) || !take_text(at, kind_words[end->kind]) ||
        !take_number(at, 10, &lid) || !take_number(at, 10, &port) || !take_text(at, "0x") ||
        !take_number(at, 16, &end->address.guid))
        return false;
    end->address.lid = (uint16_t)lid;
    end->port = (uint8_t)port;
    return lid <= UINT16_MAX && port >= 1 && port <= UINT8_MAX;
}

/* "4x QDR", "4x ???" or, from old versions, nothing. */
static void take_speed(char **at, struct listed_port *port)
{
    size_t length = 0;
    for (; **at && !strchr("-'", **at); (*at)++)
        if (!strchr(BLANKS, **at) && length + 1 < sizeof port->speed)
            port->speed[length++] = isprint((unsigned char)**at) ? **at : '?';
}

/* Cuts off a final `ending` and the blanks before it. */
static bool cut_ending(char *text, char ending)
{
    size_t length = strlen(text);
    if (length == 0 || text[length - 1] != ending)
        return false;
    text[length - 1] = '\0';
    trimmed(text);
    return true;
}

bool listed_port_parse(struct listed_port *port, char *line)
{
    static const char between[] = "' - '";
    *port = (struct listed_port){0};
    if (!take_end(&line, &port->near))
        return false;
    take_speed(&line, port);
    if (take_text(&line, "-")) {
        char *middle = strstr(line, between);
        if (!middle || !take_end(&line, &port->far) || !take_text(&line, "(") ||
            !take_text(&line, "'") || line > middle || !cut_ending(middle, ')'))
            return false;
        char *far = middle + strlen(between);
        *middle = '\0';
        if (!cut_ending(far, '\''))
            return false;
        port->far.description = trimmed(far);
    } else if (!take_text(&line, "'") || !cut_ending(line, '\'')) {
        return false;
    }
    port->near.description = trimmed(line);
    return true;
}
