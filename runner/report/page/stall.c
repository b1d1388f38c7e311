/* Who waits for what, with the wait cycle as a ring. */
#include <inttypes.h>
#include <math.h>

#include "runner/report/page/sections.h"
#include "runner/report/summary.h"

#define MIDDLE_X 450.0
#define BEAD_RADIUS 12.0

enum {
    MOST_BEADS = 20, /* of a longer cycle, the last stands for all the rest */
    LABEL_CHARACTERS = 38,
};

struct ring {
    uint32_t count;
    double radius, middle_y;
};

/* Clockwise from the top. Labels stand beside the beads, so none may be at the top or bottom. */
static double angle_of(const struct ring *ring, uint32_t bead)
{
    return 2 * M_PI * (bead - 0.5) / ring->count;
}

static void write_arrow(FILE *stream, const struct ring *ring, uint32_t bead)
{
    double margin = (BEAD_RADIUS + 3) / ring->radius;
    double from = angle_of(ring, bead) + margin;
    double to = angle_of(ring, bead + 1) - margin;
    fprintf(stream, "<path class=\"arc\" d=\"M%.1f %.1fA%g %g 0 %u 1 %.1f %.1f\"/>\n",
            MIDDLE_X + ring->radius * sin(from), ring->middle_y - ring->radius * cos(from),
            ring->radius, ring->radius, ring->count == 1 ? 1U : 0U,
            MIDDLE_X + ring->radius * sin(to), ring->middle_y - ring->radius * cos(to));
}

static void write_bead(FILE *stream, const struct ring *ring, const struct stall *stall,
                       uint32_t bead)
{
    double across = sin(angle_of(ring, bead));
    double down = -cos(angle_of(ring, bead));
    const struct waiter *waiter = &stall->waiters[bead];
    fprintf(stream, "<g transform=\"translate(%.1f %.1f)\"><circle r=\"%g\"/>",
            MIDDLE_X + ring->radius * across, ring->middle_y + ring->radius * down, BEAD_RADIUS);
    const char *side = fabs(across) < 0.01 ? "mid" : across < 0 ? "end" : "start";
    fprintf(stream, "<text class=\"%s\" x=\"%.1f\" y=\"%.1f\">", side,
            copysign(fabs(across) < 0.01 ? 0 : 18, across),
            5 + 24 * down * fabs(down) * fabs(down));
    if (bead + 1 == ring->count && ring->count < stall->cycle_length)
        fprintf(stream, "%" PRIu32 " more</text></g>\n", stall->cycle_length - bead);
    else
        markup_format(stream,
                      "%.*s</text><text class=\"number\" y=\"4\">%u</text>"
                      "<title>%s waits for %s</title></g>\n",
                      LABEL_CHARACTERS, waiter->who, bead + 1, waiter->who, waiter->waits_for);
}

static void write_ring(FILE *stream, const struct stall *stall)
{
    struct ring ring = {.count = (uint32_t)min_u64(stall->cycle_length, MOST_BEADS)};
    ring.radius = fmax(70, 9.0 * ring.count);
    ring.middle_y = ring.radius + 40;
    fprintf(stream,
            "<svg class=\"cycle\" role=\"img\" aria-label=\"The wait cycle\" viewBox=\"0 0 %g %g\">"
            "\n<marker id=\"cycle-head\" viewBox=\"0 0 8 8\" refX=\"7\" refY=\"4\" orient=\"auto\" "
            "markerWidth=\"5\" markerHeight=\"5\"><path d=\"M0 0l8 4-8 4z\"/></marker>\n"
            "<text class=\"mid\" x=\"%g\" y=\"%g\">waits for</text>\n",
            2 * MIDDLE_X, 2 * ring.middle_y, MIDDLE_X, ring.middle_y + 5);
    for (uint32_t bead = 0; bead < ring.count; bead++) {
        write_arrow(stream, &ring, bead);
        write_bead(stream, &ring, stall, bead);
    }
    fputs("</svg>\n", stream);
}

static void write_waiters(FILE *stream, const char *tag, const struct waiter *waiters,
                          uint32_t count, uint64_t unlisted)
{
    uint64_t shown = min_u64(count, MOST_BEADS);
    fprintf(stream, "<%s>\n", tag);
    for (uint32_t i = 0; i < shown; i++)
        markup_format(stream, "<li><b>%s</b> waits for %s</li>\n", waiters[i].who,
                      waiters[i].waits_for);
    fprintf(stream, "</%s>\n", tag);
    if (count + unlisted > shown)
        fprintf(stream, "<p class=\"note\">and %" PRIu64 " more; see summary.json</p>\n",
                count + unlisted - shown);
}

void section_stall(struct html *html, const struct results *results)
{
    const struct stall *stall = reported_stall(results);
    if (!stall || !stall->waiter_count)
        return;
    uint32_t length = stall->cycle_length;
    html_begin_section(html, "stall", length ? "The wait cycle" : "Who waits");
    if (length) {
        write_ring(html->stream, stall);
        write_waiters(html->stream, "ol", stall->waiters, length, 0);
    }
    if (length && stall->waiter_count > length)
        fputs("<h3>Also waiting</h3>\n", html->stream);
    write_waiters(html->stream, "ul", stall->waiters + length, stall->waiter_count - length,
                  stall->unlisted_waiters);
    html_end_section(html);
}
