/* The ladder as a picture. It has attributes and no style sheet, so a slide program can import it.
 */
#include <math.h>

#include "runner/report/ladder_layout.h"
#include "runner/report/markup.h"

#define GREY "#66707a"

enum {
    BASELINE_PX = 5, /* below the middle of a line of text */
    HEAD_PX = 11,
};

static const char *const colours[TONE_COUNT] = {
    [TONE_PLAIN] = "#1c3550",   [TONE_RESPONSE] = "#17703c", [TONE_RETRY] = "#a85200",
    [TONE_TROUBLE] = "#c01c28", [TONE_SOFTWARE] = "#1a5fb4", [TONE_MEMORY] = "#7239a8",
};

struct canvas {
    const struct ladder *ladder;
    const struct ladder_layout *layout;
    FILE *stream;
};

static void end_text(const struct canvas *canvas, const char *text)
{
    fputc('>', canvas->stream);
    markup_text(canvas->stream, text);
    fputs("</text>\n", canvas->stream);
}

static void begin_text(const struct canvas *canvas, struct spot middle, const char *anchor,
                       const char *colour)
{
    fprintf(canvas->stream, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\" fill=\"%s\"", middle.x,
            middle.y + BASELINE_PX, anchor, colour);
}

static void draw_line(const struct canvas *canvas, struct stroke stroke, const char *colour,
                      const char *attributes)
{
    fprintf(canvas->stream, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" %s/>\n", stroke.from.x,
            stroke.from.y, stroke.to.x, stroke.to.y, colour, attributes);
}

static double degrees_of(struct stroke stroke)
{
    return atan2(stroke.to.y - stroke.from.y, stroke.to.x - stroke.from.x) * 180 / M_PI;
}

static void draw_lifelines(const struct canvas *canvas)
{
    const struct ladder *ladder = canvas->ladder;
    for (uint32_t i = 0; i < ladder->lifeline_count; i++) {
        struct words name = ladder_node_name(ladder, ladder->lifelines[i]);
        double x = ladder_x(canvas->layout, i);
        double width = fmax(1.3 * ladder_text_px(name.text) + 2 * LADDER_INDENT_PX, 72);
        draw_line(canvas, (struct stroke){{x, LADDER_TOP_PX}, {x, canvas->layout->bottom_y}},
                  "#8a949e", "stroke-width=\"2\"");
        fprintf(canvas->stream,
                "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"34\" rx=\"5\" fill=\"%s\"/>\n",
                x - width / 2, LADDER_TOP_PX - 34, width,
                topology_is_host(ladder->topology, ladder->lifelines[i]) ? colours[TONE_PLAIN]
                                                                         : GREY);
        begin_text(canvas, (struct spot){x, LADDER_TOP_PX - 16}, "middle", "#fff");
        fputs(" font-size=\"16\" font-weight=\"bold\"", canvas->stream);
        end_text(canvas, name.text);
    }
}

static void draw_pauses(const struct canvas *canvas)
{
    const struct ladder_layout *layout = canvas->layout;
    for (uint32_t i = 0; i < canvas->ladder->pause_count; i++) {
        double y = layout->pause_y[i];
        double left_x = layout->left_x - LADDER_INDENT_PX;
        double right_x = layout->right_x + LADDER_INDENT_PX;
        fprintf(canvas->stream,
                "<rect class=\"pause\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%d\" "
                "fill=\"#f1f3f5\"/>\n",
                left_x, y, right_x - left_x, LADDER_PAUSE_PX);
        for (uint32_t edge = 0; edge < 2; edge++) {
            double edge_y = y + edge * LADDER_PAUSE_PX;
            draw_line(canvas, (struct stroke){{left_x, edge_y}, {right_x, edge_y}}, "#8a949e",
                      "stroke-dasharray=\"5 4\"");
        }
        struct words words = {0};
        words_add(&words, "%s pass", time_text(canvas->ladder->pauses[i].duration_ps).text);
        begin_text(canvas,
                   (struct spot){layout->left_x + layout->gap / 2, y + LADDER_PAUSE_PX / 2.0},
                   "middle", GREY);
        fputs(" font-style=\"italic\"", canvas->stream);
        end_text(canvas, words.text);
    }
}

/* The time of a point and its note, with a leader from a lifeline that has no margin beside it. */
static void draw_margin(const struct canvas *canvas, uint32_t entry, uint32_t lifeline,
                        const char *note, enum ladder_tone tone)
{
    const struct ladder_layout *layout = canvas->layout;
    const struct ladder_row *row = ladder_row_of(layout, entry);
    if (row->shares_row)
        return;
    double x = ladder_x(layout, lifeline);
    if (lifeline && x < layout->right_x && *note)
        draw_line(canvas, (struct stroke){{x, row->y}, {layout->right_x + 6, row->y}}, "#c3cad1",
                  "stroke-dasharray=\"1 4\"");
    double reach = LADDER_INDENT_PX + layout->clock_width;
    begin_text(canvas,
               (struct spot){lifeline ? layout->right_x + reach : x - LADDER_INDENT_PX, row->y},
               "end", GREY);
    fputs(" font-size=\"12\"", canvas->stream);
    end_text(canvas, ladder_clock(ladder_at(canvas->ladder, entry)->time_ps).text);
    if (!*note)
        return;
    reach += LADDER_INDENT_PX;
    begin_text(canvas, (struct spot){lifeline ? layout->right_x + reach : x - reach, row->y},
               lifeline ? "start" : "end", colours[tone]);
    if (tone == TONE_SOFTWARE)
        fputs(" font-weight=\"bold\"", canvas->stream);
    end_text(canvas, note);
}

/* A bar on the lifeline, from the last point before the timer started. */
static void draw_timer(const struct canvas *canvas, const struct happening *expiry, struct spot end)
{
    const struct ladder *ladder = canvas->ladder;
    double start_y = LADDER_TOP_PX;
    for (uint32_t i = 0; i < ladder->point_count; i++) {
        const struct happening *point = ladder_at(ladder, ladder->points[i]);
        if (point->node == expiry->node && point->time_ps + expiry->duration_ps <= expiry->time_ps)
            start_y = canvas->layout->rows[i].y;
    }
    draw_line(canvas, (struct stroke){{end.x, start_y}, end}, "#e59a2f",
              "class=\"timer\" stroke-width=\"8\" stroke-opacity=\"0.6\"");
}

static void draw_note(const struct canvas *canvas, const struct ladder_step *step,
                      const struct ladder_script *script)
{
    const struct happening *note = ladder_at(canvas->ladder, step->first.start);
    struct spot spot = {ladder_x(canvas->layout, script->from),
                        ladder_row_of(canvas->layout, step->first.start)->y};
    if (note->kind == HAPPENED_TIMEOUT || note->kind == HAPPENED_RNR_EXPIRY)
        draw_timer(canvas, note, spot);
    fprintf(canvas->stream, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4.5\" fill=\"%s\"/>\n", spot.x,
            spot.y, colours[script->start_tone]);
}

static void draw_tip(const struct canvas *canvas, struct ladder_item item, struct stroke stroke,
                     const char *colour)
{
    if (item.end == NO_ENTRY)
        return;
    fprintf(canvas->stream, "<path transform=\"translate(%.1f %.1f)", stroke.to.x, stroke.to.y);
    if (ladder_arrives(canvas->ladder, item))
        fprintf(canvas->stream, " rotate(%.1f)\" d=\"M0 0l-%d -4v8z\" fill=\"%s\"/>\n",
                degrees_of(stroke), HEAD_PX, colour);
    else
        fprintf(canvas->stream,
                "\" class=\"loss\" d=\"M-7 -7L7 7M-7 7L7 -7\" stroke=\"%s\" stroke-width=\"3.5\" "
                "stroke-linecap=\"round\"/>\n",
                colours[TONE_TROUBLE]);
}

static void draw_shaft(const struct canvas *canvas, struct ladder_item item, struct stroke stroke,
                       const struct ladder_script *script, bool is_edge)
{
    const char *colour = colours[script->tone];
    const char *style = is_edge ? "stroke-opacity=\"0.4\"" : "stroke-width=\"1.5\"";
    draw_line(canvas, stroke, colour,
              item.end == NO_ENTRY ? "stroke-width=\"1.5\" stroke-dasharray=\"6 4\"" : style);
    if (script->from == script->to) {
        stroke = (struct stroke){stroke.to, {stroke.from.x, 2 * stroke.to.y - stroke.from.y}};
        draw_line(canvas, stroke, colour, style);
    }
    draw_tip(canvas, item, stroke, colour);
}

/* It hangs from the end that is nearer its sender, and has a rim that parts it from other lines. */
static void draw_label(const struct canvas *canvas, struct stroke label,
                       const struct ladder_script *script)
{
    bool is_leftward = label.to.x < label.from.x;
    fprintf(canvas->stream,
            "<text class=\"label\" transform=\"translate(%.1f %.1f) rotate(%.1f)\" y=\"%d\" "
            "text-anchor=\"%s\" fill=\"%s\" stroke=\"#fff\" stroke-width=\"3\" "
            "stroke-linejoin=\"round\" paint-order=\"stroke\"",
            label.from.x, label.from.y,
            degrees_of(is_leftward ? (struct stroke){label.to, label.from} : label), BASELINE_PX,
            is_leftward ? "end" : "start", colours[script->tone]);
    end_text(canvas, script->label.text);
}

static void draw_arrow(const struct canvas *canvas, const struct ladder_step *step,
                       const struct ladder_arrow *arrow, const struct ladder_script *script)
{
    bool is_fold = step->count > 1;
    if (is_fold) {
        fprintf(canvas->stream,
                "<path class=\"fold\" d=\"M%.1f %.1fL%.1f %.1fL%.1f %.1fL%.1f %.1fz\" fill=\"%s\" "
                "fill-opacity=\"0.1\"/>\n",
                arrow->first.from.x, arrow->first.from.y, arrow->first.to.x, arrow->first.to.y,
                arrow->last.to.x, arrow->last.to.y, arrow->last.from.x, arrow->last.from.y,
                colours[script->tone]);
        draw_shaft(canvas, step->first, arrow->first, script, true);
        draw_margin(canvas, step->last.start, script->from, "", TONE_PLAIN);
        if (ladder_arrives(canvas->ladder, step->first))
            draw_margin(canvas, step->first.end, script->to, "", TONE_PLAIN);
    }
    draw_shaft(canvas, step->last, arrow->last, script, is_fold);
    draw_label(canvas, arrow->label, script);
    if (ladder_arrives(canvas->ladder, step->last))
        draw_margin(canvas, step->last.end, script->to, script->at_end.text, script->end_tone);
}

static void draw_step(const struct canvas *canvas, uint32_t index)
{
    const struct ladder_step *step = &canvas->ladder->steps[index];
    struct ladder_script script = ladder_margin_script(canvas->ladder, step);
    fprintf(canvas->stream, "<g class=\"step\" data-step=\"%u\">", index + 1);
    markup_element(canvas->stream, "title", ladder_caption_of(canvas->ladder, step).text);
    fputc('\n', canvas->stream);
    if (ladder_is_arrow(canvas->ladder, step->first))
        draw_arrow(canvas, step, &canvas->layout->arrows[index], &script);
    else
        draw_note(canvas, step, &script);
    if (!step->is_copy)
        draw_margin(canvas, step->first.start, script.from, script.at_start.text,
                    script.start_tone);
    fputs("</g>\n", canvas->stream);
}

static void draw_remarks(const struct canvas *canvas)
{
    const struct ladder *ladder = canvas->ladder;
    struct spot spot = {LADDER_BORDER_PX, canvas->layout->bottom_y + LADDER_ROW_PX};
    for (uint32_t i = 0; i < ladder->remark_count; i++, spot.y += LADDER_ROW_PX) {
        begin_text(canvas, spot, "start", colours[TONE_PLAIN]);
        fputs(" font-weight=\"bold\"", canvas->stream);
        end_text(canvas, ladder->remarks[i].text);
    }
    begin_text(canvas, spot, "start", GREY);
    fputs(" font-size=\"12\"", canvas->stream);
    end_text(canvas, "Times are in microseconds, and not to scale.");
}

void ladder_write_svg(const struct ladder *ladder, FILE *stream)
{
    struct ladder_layout layout;
    ladder_lay_out(&layout, ladder);
    struct canvas canvas = {ladder, &layout, stream};
    fprintf(stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"ladder\" width=\"%.0f\" "
            "height=\"%.0f\" viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"Ladder diagram\" "
            "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"%d\">\n"
            "<rect width=\"%.0f\" height=\"%.0f\" fill=\"#fff\"/>\n",
            layout.width, layout.height, layout.width, layout.height, LADDER_FONT_PX, layout.width,
            layout.height);
    draw_lifelines(&canvas);
    draw_pauses(&canvas);
    for (uint32_t i = 0; i < ladder->step_count; i++)
        draw_step(&canvas, i);
    draw_remarks(&canvas);
    fputs("</svg>\n", stream);
}
