/*
 * Time runs down the page in its true order, but not to scale: each point has a row of its own in
 * a margin, so no notes can overlap, and each label slides along its arrow to where it is clear.
 */
#include "runner/report/ladder_layout.h"

#include <math.h>
#include <string.h>

#include "runner/report/plain_text.h"

enum {
    FLIGHT_PX = 34, /* how far a lone packet falls, and the most that any other wait takes */
    LEAST_FALL_PX = 10,
    LEAST_GAP_PX = 280,
    LEAST_PAIR_GAP_PX = 480,
    LABEL_LIFT_PX = 10,
    LABEL_INSET_PX = 14,
    LABEL_PLACES = 24,
    MOST_SLIDE_STEPS = 60, /* up to which the picture is widened to clear its labels */
    MOST_WIDENINGS = 4,    /* each by an eighth */
};

#define SHORT_SHARE 0.86 /* of its way, which a packet that never arrives is drawn */

double ladder_text_px(const char *text)
{
    double ems = 0;
    while (*text) {
        size_t bytes = plain_text_printable_bytes(text);
        if (bytes != 1)
            ems += bytes ? 1.1 : 2.4;
        else if (strchr(" ,.:;ijltfr()[]I", *text))
            ems += 0.34;
        else if (strchr("mwMW@%", *text))
            ems += 0.94;
        else
            ems += *text >= 'A' && *text <= 'Z' ? 0.72 : 0.6;
        text += bytes ? bytes : 1;
    }
    return ems * LADDER_FONT_PX;
}

static uint32_t point_of(const struct ladder *ladder, uint32_t entry)
{
    uint32_t low = 0;
    for (uint32_t high = ladder->point_count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(ladder->points[middle] <= entry ? &low : &high) = middle;
    }
    return low;
}

const struct ladder_row *ladder_row_of(const struct ladder_layout *layout, uint32_t entry)
{
    return &layout->rows[point_of(layout->ladder, entry)];
}

static void name_owner(const struct ladder *ladder, uint32_t lifeline, struct words *note)
{
    if (!*note->text || ladder->lifeline_count <= 2 || lifeline == 0)
        return;
    struct words named = ladder_node_name(ladder, ladder->lifelines[lifeline]);
    words_add(&named, ": %s", note->text);
    *note = named;
}

struct ladder_script ladder_margin_script(const struct ladder *ladder,
                                          const struct ladder_step *step)
{
    struct ladder_script script = ladder_script_of(ladder, step);
    if (ladder_is_arrow(ladder, step->first) && !ladder_arrives(ladder, step->first)) {
        if (!step->is_copy)
            words_add_item(&script.at_start, "%s", script.at_end.text);
        script.start_tone = script.end_tone;
        script.at_end = (struct words){0};
    }
    name_owner(ladder, script.from, &script.at_start);
    name_owner(ladder, script.to, &script.at_end);
    return script;
}

static void make_room(struct ladder_layout *layout, double margins[2], uint32_t lifeline,
                      uint32_t entry, const struct words *note)
{
    if (!*note->text)
        return;
    /* Some are bold. */
    margins[lifeline > 0] = fmax(margins[lifeline > 0], 1.06 * ladder_text_px(note->text));
    layout->rows[point_of(layout->ladder, entry)].has_note = true;
}

static void lay_out_columns(struct ladder_layout *layout, uint32_t widenings)
{
    const struct ladder *ladder = layout->ladder;
    double margins[2] = {0, 0};
    layout->gap = ladder->lifeline_count > 2 ? LEAST_GAP_PX : LEAST_PAIR_GAP_PX;
    for (uint32_t i = 0; i < ladder->step_count; i++) {
        const struct ladder_step *step = &ladder->steps[i];
        struct ladder_script script = ladder_margin_script(ladder, step);
        make_room(layout, margins, script.from, step->first.start, &script.at_start);
        make_room(layout, margins, script.to, step->last.end, &script.at_end);
        double spans =
            fmax(fabs((double)script.from - script.to), 1) *
            (ladder_arrives(ladder, step->first) && script.from != script.to ? 1 : SHORT_SHARE);
        layout->gap =
            fmax(layout->gap, (ladder_text_px(script.label.text) + 3 * LABEL_INSET_PX) / spans);
    }
    for (uint32_t i = 0; i < ladder->lifeline_count; i++) {
        double name_px = 1.3 * ladder_text_px(ladder_node_name(ladder, ladder->lifelines[i]).text);
        layout->gap = fmax(layout->gap, name_px + 4 * LADDER_INDENT_PX);
        margins[i > 0] = fmax(margins[i > 0], name_px / 2);
    }
    uint64_t last_ps = ladder->point_count
                           ? ladder_at(ladder, ladder->points[ladder->point_count - 1])->time_ps
                           : 0;
    layout->clock_width = 0.9 * ladder_text_px(ladder_clock(last_ps).text);
    double frame = LADDER_BORDER_PX + 2 * LADDER_INDENT_PX + layout->clock_width;
    layout->gap = ceil(layout->gap * (1 + widenings / 8.0));
    layout->left_x = ceil(frame + margins[0]);
    layout->right_x = ladder_x(layout, (uint32_t)max_u64(ladder->lifeline_count, 2) - 1);
    layout->width = layout->right_x + ceil(frame + margins[1]);
    for (uint32_t i = 0; i < ladder->remark_count; i++)
        layout->width = fmax(layout->width, ceil(1.06 * ladder_text_px(ladder->remarks[i].text)) +
                                                2 * LADDER_BORDER_PX);
}

/* The latest point in a margin, or on a lifeline. */
struct latest {
    const struct happening *happening;
    double y;
};

/*
 * A point that has nothing to remark needs no row beside another of that instant. So an answer
 * leaves from the very point that caused it.
 */
static bool can_share(const struct happening *happening, struct latest margin, struct latest own)
{
    if (!margin.happening || margin.happening->time_ps != happening->time_ps)
        return false;
    return own.y < margin.y ||
           (happening->kind == HAPPENED_SEND && own.happening->kind != HAPPENED_SEND);
}

static void lay_out_rows(struct ladder_layout *layout)
{
    const struct ladder *ladder = layout->ladder;
    struct latest margins[2] = {{.y = LADDER_TOP_PX}, {.y = LADDER_TOP_PX}};
    struct latest lifelines[LADDER_MAX_LIFELINES] = {0};
    double y = LADDER_TOP_PX + LADDER_ROW_PX;
    for (uint32_t i = 0, pause = 0; i < ladder->point_count; i++) {
        const struct ladder_entry *entry = &ladder->entries[ladder->points[i]];
        const struct happening *happening = &entry->happening;
        struct ladder_row *row = &layout->rows[i];
        struct latest *own = &lifelines[ladder_lifeline_of(ladder, happening->node)];
        struct latest *margin = &margins[own > lifelines];
        if (pause < ladder->pause_count && ladder->pauses[pause].entry == ladder->points[i]) {
            layout->pause_y[pause++] = y + FLIGHT_PX;
            y += FLIGHT_PX + LADDER_PAUSE_PX + LADDER_ROW_PX;
        } else if (i > 0) {
            uint64_t gap_ps =
                happening->time_ps - ladder_at(ladder, ladder->points[i - 1])->time_ps;
            y += round(FLIGHT_PX * fmin((double)gap_ps / (double)ladder->flight_ps, 1));
        }
        row->shares_row = !row->has_note && can_share(happening, *margin, *own);
        if (!row->shares_row)
            y = fmax(y, margin->y + LADDER_ROW_PX);
        if (entry->send != NO_ENTRY)
            y = fmax(y, ladder_row_of(layout, entry->send)->y + LEAST_FALL_PX);
        row->y = row->shares_row ? margin->y : y;
        *own = *margin = (struct latest){happening, row->y};
    }
    layout->bottom_y = y + FLIGHT_PX + (ladder->steps_left_out ? 3 * LADDER_ROW_PX : 0);
}

static struct spot between(struct spot from, struct spot to, double share)
{
    return (struct spot){from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

/* A packet that never arrives runs beside the nearest that goes the same way. */
static double likely_fall(const struct ladder_layout *layout, uint32_t index, uint32_t entry)
{
    const struct ladder *ladder = layout->ladder;
    const struct happening *send = ladder_at(ladder, entry);
    double y = ladder_row_of(layout, entry)->y;
    double falls[2] = {0, 0};
    uint32_t count = 0;
    for (uint32_t later = 0; later < 2; later++) {
        for (uint32_t i = later ? index + 1 : index - 1; i < ladder->step_count;
             i = later ? i + 1 : i - 1) {
            struct ladder_item item = later ? ladder->steps[i].first : ladder->steps[i].last;
            if (!ladder_arrives(ladder, item) || ladder_at(ladder, item.start)->node != send->node)
                continue;
            double start_y = ladder_row_of(layout, item.start)->y;
            double fall = ladder_row_of(layout, item.end)->y - start_y;
            if (fabs(start_y - y) <= fmax(fall, 2 * LADDER_ROW_PX))
                falls[count++] = fall;
            break;
        }
    }
    return fmin(count ? (falls[0] + falls[1]) / count : LADDER_ROW_PX, layout->bottom_y - y);
}

static struct stroke stroke_of(const struct ladder_layout *layout, uint32_t index,
                               struct ladder_item item, const struct ladder_script *script)
{
    struct spot from = {ladder_x(layout, script->from), ladder_row_of(layout, item.start)->y};
    struct spot to = {ladder_x(layout, script->to), 0};
    if (!ladder_arrives(layout->ladder, item)) {
        to.y = from.y + likely_fall(layout, index, item.start);
        return (struct stroke){from, between(from, to, SHORT_SHARE)};
    }
    to.y = ladder_row_of(layout, item.end)->y;
    if (script->from != script->to)
        return (struct stroke){from, to};
    /* The way out of one that comes back to its own host. */
    to.x += (script->from ? -SHORT_SHARE : SHORT_SHARE) * layout->gap;
    return (struct stroke){from, {to.x, (from.y + to.y) / 2}};
}

static double distance_to(struct spot spot, struct stroke stroke)
{
    double dx = stroke.to.x - stroke.from.x;
    double dy = stroke.to.y - stroke.from.y;
    double share = ((spot.x - stroke.from.x) * dx + (spot.y - stroke.from.y) * dy) /
                   fmax(dx * dx + dy * dy, 1);
    struct spot nearest = between(stroke.from, stroke.to, fmin(fmax(share, 0), 1));
    return sqrt((spot.x - nearest.x) * (spot.x - nearest.x) +
                (spot.y - nearest.y) * (spot.y - nearest.y));
}

/* How many of its letters come that near. */
static uint32_t letters_near(struct stroke label, struct stroke other, double reach)
{
    if (fmin(label.from.y, label.to.y) > fmax(other.from.y, other.to.y) + reach ||
        fmax(label.from.y, label.to.y) < fmin(other.from.y, other.to.y) - reach)
        return 0;
    uint32_t letters =
        (uint32_t)(distance_to(label.from, (struct stroke){label.to, label.to}) / 8) + 1;
    uint32_t count = 0;
    for (uint32_t i = 0; i <= letters; i++)
        count += distance_to(between(label.from, label.to, (double)i / letters), other) < reach;
    return count;
}

static bool is_rightward(struct stroke stroke)
{
    return stroke.to.x > stroke.from.x;
}

/*
 * Counts no further than `enough`. Under its arrow, a label must keep further from the next, or it
 * would seem to be that one's.
 */
static uint32_t clutter(const struct ladder_layout *layout, uint32_t index, struct stroke label,
                        bool is_below, uint32_t enough)
{
    const struct ladder *ladder = layout->ladder;
    uint32_t cost = 0;
    for (uint32_t i = 0; i < ladder->step_count && cost < enough; i++) {
        const struct ladder_arrow *other = &layout->arrows[i];
        if (i == index || !ladder_is_arrow(ladder, ladder->steps[i].first))
            continue;
        bool is_rival = is_below && is_rightward(other->first) == is_rightward(label);
        if (ladder->steps[i].count == 1)
            cost +=
                letters_near(label, other->first, is_rival ? LADDER_ROW_PX : LADDER_FONT_PX / 2.0);
        if (other->label.from.y > 0)
            cost += 16 * letters_near(label, other->label, LADDER_FONT_PX);
    }
    return cost;
}

/* Takes a place on that side of the arrow if it has less clutter than `least`. Gives the least. */
static uint32_t slide_label(struct ladder_layout *layout, uint32_t index, bool is_below,
                            uint32_t least)
{
    const struct ladder_step *step = &layout->ladder->steps[index];
    struct ladder_arrow *arrow = &layout->arrows[index];
    struct stroke way = arrow->middle;
    double length = distance_to(way.from, (struct stroke){way.to, way.to});
    double width = ladder_text_px(ladder_script_of(layout->ladder, step).label.text);
    double lift =
        step->count > 1 ? 0 : LABEL_LIFT_PX / length * (is_rightward(way) != is_below ? 1 : -1);
    struct spot shift = {lift * (way.to.y - way.from.y), -lift * (way.to.x - way.from.x)};
    way = (struct stroke){{way.from.x + shift.x, way.from.y + shift.y},
                          {way.to.x + shift.x, way.to.y + shift.y}};
    double slack = fmax(length - width - 2 * LABEL_INSET_PX, 0);
    for (uint32_t i = 0; i <= LABEL_PLACES && least; i++) {
        double start = LABEL_INSET_PX + slack * i / LABEL_PLACES;
        struct stroke label = {between(way.from, way.to, start / length),
                               between(way.from, way.to, (start + width) / length)};
        uint32_t cost = clutter(layout, index, label, is_below, least);
        if (cost < least) {
            least = cost;
            arrow->label = label;
        }
    }
    return least;
}

/* Under the arrow only if that is clear, and above it is not. */
static uint32_t place_label(struct ladder_layout *layout, uint32_t index)
{
    uint32_t cost = slide_label(layout, index, false, UINT32_MAX);
    return cost && slide_label(layout, index, true, 1) ? cost : 0;
}

/* Gives the clutter that remains. */
static uint32_t lay_out_arrows(struct ladder_layout *layout)
{
    const struct ladder *ladder = layout->ladder;
    for (uint32_t i = 0; i < ladder->step_count; i++) {
        const struct ladder_step *step = &ladder->steps[i];
        if (!ladder_is_arrow(ladder, step->first))
            continue;
        struct ladder_script script = ladder_script_of(ladder, step);
        struct ladder_arrow *arrow = &layout->arrows[i];
        arrow->first = stroke_of(layout, i, step->first, &script);
        arrow->last = stroke_of(layout, i, step->last, &script);
        arrow->middle = (struct stroke){between(arrow->first.from, arrow->last.from, 0.5),
                                        between(arrow->first.to, arrow->last.to, 0.5)};
    }
    /* The second time round, each label knows of the later ones too. */
    uint32_t costs[2] = {0, 0};
    for (uint32_t round = 0; round < 2; round++)
        for (uint32_t i = 0; i < ladder->step_count; i++)
            if (ladder_is_arrow(ladder, ladder->steps[i].first))
                costs[round] += place_label(layout, i);
    return costs[1];
}

/* True if every label is clear. */
static bool lay_out(struct ladder_layout *layout, const struct ladder *ladder, uint32_t widenings)
{
    memset(layout, 0, sizeof *layout);
    layout->ladder = ladder;
    lay_out_columns(layout, widenings);
    lay_out_rows(layout);
    layout->height =
        layout->bottom_y + (ladder->remark_count + 1) * LADDER_ROW_PX + LADDER_BORDER_PX;
    return lay_out_arrows(layout) == 0;
}

void ladder_lay_out(struct ladder_layout *layout, const struct ladder *ladder)
{
    for (uint32_t i = 0; ladder->step_count <= MOST_SLIDE_STEPS && i <= MOST_WIDENINGS; i++)
        if (lay_out(layout, ladder, i))
            return;
    lay_out(layout, ladder, 0);
}
