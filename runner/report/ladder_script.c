/* What the picture and the text say of a step. */
#include <inttypes.h>

#include "runner/report/ladder_model.h"

struct words ladder_node_name(const struct ladder *ladder, uint32_t node)
{
    return words_of_name(ladder->topology->nodes[node].name);
}

struct time_text ladder_clock(uint64_t time_ps)
{
    struct time_text clock;
    uint64_t time_ns = time_ps / PS_PER_NS;
    snprintf(clock.text, sizeof clock.text, "%" PRIu64 ".%03" PRIu64, time_ns / 1000,
             time_ns % 1000);
    return clock;
}

static enum ladder_tone tone_of_reception(enum reception reception)
{
    switch (reception) {
    case RECEPTION_ACCEPTED:
        return TONE_PLAIN;
    case RECEPTION_HELD:
    case RECEPTION_KEPT:
    case RECEPTION_GAP_REPORT:
    case RECEPTION_DUPLICATE:
    case RECEPTION_GO_BACK:
    case RECEPTION_RNR_WAIT:
        return TONE_RETRY;
    default:
        return TONE_TROUBLE;
    }
}

static enum ladder_tone tone_of_note(const struct happening *happening)
{
    switch (happening->kind) {
    case HAPPENED_SEND:
        return happening->duration_ps ? TONE_RETRY : TONE_PLAIN;
    case HAPPENED_ARRIVAL:
        return tone_of_reception(happening->packet.reception);
    case HAPPENED_POST:
    case HAPPENED_COMPLETION:
        return happening->detail ? TONE_TROUBLE : TONE_SOFTWARE;
    case HAPPENED_STATE:
        return happening->has_given_up ? TONE_TROUBLE : TONE_SOFTWARE;
    case HAPPENED_TIMEOUT:
    case HAPPENED_RNR_EXPIRY:
    case HAPPENED_WAIT:
        return TONE_RETRY;
    case HAPPENED_COMMIT:
    case HAPPENED_FETCH:
    case HAPPENED_STORE:
        return TONE_MEMORY;
    default:
        return TONE_TROUBLE;
    }
}

static enum ladder_tone tone_of_arrow(const struct happening *send)
{
    if (happening_is_nak(send))
        return TONE_TROUBLE;
    if (send->packet.is_resent)
        return TONE_RETRY;
    return happening_is_response(send) ? TONE_RESPONSE : TONE_PLAIN;
}

static struct words connection_prefix(const struct ladder *ladder, const struct happening *start)
{
    struct words words = {0};
    if (ladder->has_many_connections && start->qp != HAPPENING_NONE &&
        start->qp >= HCA_FIRST_QP_NUMBER)
        words_add(&words, "[%s] ", words_of_name(start->connection).text);
    return words;
}

static void script_note(const struct ladder *ladder, const struct ladder_step *step,
                        struct ladder_script *script)
{
    const struct happening *start = ladder_at(ladder, step->first.start);
    script->at_start = connection_prefix(ladder, start);
    if (start->kind == HAPPENED_ARRIVAL)
        words_add(&script->at_start, "held PSN %u: ", start->packet.psn);
    words_add(&script->at_start, "%s", words_of_happening(start, ladder->topology).text);
    if (step->count > 1)
        words_add(&script->at_start, " (and %u like it, to %s)", step->count - 1,
                  ladder_clock(ladder_at(ladder, step->last.start)->time_ps).text);
}

static struct words label_of(const struct ladder *ladder, const struct ladder_step *step)
{
    const struct happening *send = ladder_at(ladder, step->first.start);
    struct words label = connection_prefix(ladder, send);
    if (step->count == 1) {
        words_add(&label, "%s%s", words_of_packet(send).text, step->is_copy ? " (copy)" : "");
        return label;
    }
    words_add(&label, "%u x %s", step->count,
              (step->is_mixed ? words_of_method : words_of_opcode)(send).text);
    if (happening_port_order(send))
        words_add(&label, ": %s", happening_port_order(send));
    uint32_t last_psn = ladder_at(ladder, step->last.start)->packet.psn;
    if (!send->packet.mad_class && send->packet.opcode != WIRE_CNP) {
        words_add(&label, " PSN %u", send->packet.psn);
        if (last_psn != send->packet.psn)
            words_add(&label, " to %u", last_psn);
    }
    if (send->packet.is_resent)
        words_add(&label, ", again");
    return label;
}

static uint32_t target_of(const struct ladder *ladder, struct ladder_item item, uint32_t from)
{
    uint32_t node = ladder_arrives(ladder, item) ? ladder_at(ladder, item.end)->node
                                                 : ladder_at(ladder, item.start)->peer;
    uint32_t to = ladder_lifeline_of(ladder, node);
    if (to < LADDER_MAX_LIFELINES && (to != from || ladder_arrives(ladder, item)))
        return to;
    return from ? from - 1 : 1;
}

struct ladder_script ladder_script_of(const struct ladder *ladder, const struct ladder_step *step)
{
    const struct happening *start = ladder_at(ladder, step->first.start);
    struct ladder_script script = {.from = ladder_lifeline_of(ladder, start->node),
                                   .start_tone = tone_of_note(start)};
    if (!ladder_is_arrow(ladder, step->first)) {
        script.to = script.from;
        script_note(ladder, step, &script);
        return script;
    }
    script.to = target_of(ladder, step->first, script.from);
    script.tone = tone_of_arrow(start);
    script.label = label_of(ladder, step);
    if (!step->is_copy)
        script.at_start = words_of_happening(start, ladder->topology);
    if (step->last.end == NO_ENTRY) {
        words_add(&script.at_end, "still on its way");
        return script;
    }
    const struct happening *end = ladder_at(ladder, step->last.end);
    script.at_end = words_of_happening(end, ladder->topology);
    script.end_tone = tone_of_note(end);
    if (end->kind == HAPPENED_LOSS)
        script.tone = TONE_TROUBLE;
    return script;
}

struct words ladder_caption_of(const struct ladder *ladder, const struct ladder_step *step)
{
    struct ladder_script script = ladder_script_of(ladder, step);
    const struct happening *start = ladder_at(ladder, step->first.start);
    struct words caption = {0};
    words_add(&caption, "%s us, %s: ", ladder_clock(start->time_ps).text,
              ladder_node_name(ladder, start->node).text);
    if (!ladder_is_arrow(ladder, step->first)) {
        words_add(&caption, "%s.", script.at_start.text);
        return caption;
    }
    words_add(&caption, "sends %s%s%s.", script.label.text, *script.at_start.text ? "; " : "",
              script.at_start.text);
    if (!ladder_arrives(ladder, step->last)) {
        words_add(&caption, " It is %s.", script.at_end.text);
        return caption;
    }
    const struct happening *end = ladder_at(ladder, step->last.end);
    words_add(&caption, " %s us, %s: %s.", ladder_clock(end->time_ps).text,
              ladder_node_name(ladder, end->node).text,
              *script.at_end.text ? script.at_end.text : "receives it");
    return caption;
}
