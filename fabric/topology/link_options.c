#include "fabric/topology/link_options.h"

#include <string.h>

#include "fabric/topology/scan.h"

enum option {
    OPTION_WIDTH,
    OPTION_SPEED,
    OPTION_EXTENDED_SPEED,
    OPTION_COUNT,
};

static const struct {
    const char *letter, *word;
    uint8_t min, max;
    const char *bits;
} known[OPTION_COUNT] = {
    [OPTION_WIDTH] = {"w", "width", 1, 31, "1 (1x), 2 (4x), 4 (8x), 8 (12x) and 16 (2x)"},
    [OPTION_SPEED] = {"s", "speed", 0, 7, "1 (SDR), 2 (DDR) and 4 (QDR)"},
    [OPTION_EXTENDED_SPEED] = {"e", "extspeed", 0, 15, "1 (FDR), 2 (EDR), 4 (HDR) and 8 (NDR)"},
};

/* The best comes first, and a bit of 0 ends each. */
struct choice {
    uint8_t bit, value;
};
static const struct choice widths[] = {{8, 12}, {4, 8}, {2, 4}, {16, 2}, {1, 1}, {0, 0}};
static const struct choice speeds[] = {{4, LINK_QDR}, {2, LINK_DDR}, {1, LINK_SDR}, {0, 0}};
static const struct choice extended_speeds[] = {
    {8, LINK_NDR}, {4, LINK_HDR}, {2, LINK_EDR}, {1, LINK_FDR}, {0, 0}};

static enum option take_option(char **at, bool may_be_letter)
{
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        char *rest = *at;
        if ((take_text(&rest, known[option].word) ||
             (may_be_letter && take_text(&rest, known[option].letter))) &&
            take_text(&rest, "=")) {
            *at = rest;
            return option;
        }
    }
    return OPTION_COUNT;
}

bool is_link_default(char *line)
{
    return take_option(&line, false) != OPTION_COUNT;
}

bool link_options_parse(struct link_options *options, char *text, struct error *error)
{
    while (memchr(text, '=', strcspn(text, "#"))) {
        enum option option = take_option(&text, true);
        uint64_t mask = 0;
        if (option == OPTION_COUNT)
            return error_input(error, "unknown link option \"%.*s\"; use w=, s= or e=",
                               (int)strcspn(text, BLANKS "#"), text);
        const char *value = text;
        if (!take_number(&text, 0, &mask) || mask < known[option].min || mask > known[option].max ||
            (*text && !strchr(BLANKS "#", *text)))
            return error_input(error, "the link's %s is \"%.*s\"; use a sum of %s",
                               known[option].word, (int)strcspn(value, BLANKS "#"), value,
                               known[option].bits);
        if (option == OPTION_WIDTH)
            options->widths = (uint8_t)mask;
        else if (option == OPTION_SPEED)
            options->speeds = mask ? (uint8_t)mask : speeds[0].bit; /* ibsim takes 0 for QDR */
        else
            options->extended_speeds = (uint8_t)mask;
        options->has_extended_speeds |= option == OPTION_EXTENDED_SPEED;
    }
    return true;
}

static bool choose(const struct choice *choice, uint32_t mask, uint8_t *value)
{
    while (choice->bit && !(choice->bit & mask))
        choice++;
    if (choice->bit)
        *value = choice->value;
    return choice->bit != 0;
}

static uint32_t common(uint8_t a, uint8_t b)
{
    return a && b ? a & b : a | b;
}

bool link_options_negotiate(struct link_options a, struct link_options b, struct link_speed *speed,
                            struct error *error)
{
    if ((a.widths || b.widths) && !choose(widths, common(a.widths, b.widths), &speed->width))
        return error_input(error,
                           "the cable's ends have w=%u and w=%u; give them a width in common",
                           a.widths, b.widths);
    bool has_extended = a.has_extended_speeds || b.has_extended_speeds;
    uint32_t extended = a.has_extended_speeds && b.has_extended_speeds
                            ? a.extended_speeds & b.extended_speeds
                            : a.extended_speeds | b.extended_speeds;
    if (choose(extended_speeds, extended, &speed->generation))
        return true;
    if (a.speeds || b.speeds)
        return choose(speeds, common(a.speeds, b.speeds), &speed->generation) ||
               error_input(error,
                           "the cable's ends have s=%u and s=%u; give them a speed in common",
                           a.speeds, b.speeds);
    if (has_extended && speed->generation > LINK_QDR)
        speed->generation = LINK_QDR;
    return true;
}
