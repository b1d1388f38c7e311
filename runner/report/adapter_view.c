#include "runner/report/adapter_view.h"

#include <inttypes.h>

#include "model/arena.h"
#include "runner/report/plain_text.h"
#include "runner/scenario/section_hca.h"

static void print_figure(FILE *stream, const struct hca_figure *figure)
{
    static const char *const bases[] = {
        [BASIS_MEASURED] = "measured", [BASIS_FITTED] = "fitted", [BASIS_ASSUMED] = "assumed"};
    fprintf(stream, "  %-24s", figure->key);
    if (figure->is_changed)
        fprintf(stream, "%-12s set by the scenario\n", figure->value);
    else if (figure->note)
        fprintf(stream, "%-12s %-9s %s\n", figure->value, bases[figure->note->basis],
                figure->note->source);
    else
        fprintf(stream, "%s\n", figure->value);
}

static void print_heading(FILE *stream, const struct scenario *scenario, uint32_t first_host,
                          bool *is_shown)
{
    const struct hca_profile *hca = scenario->hosts[first_host].hca;
    uint32_t others = 0;
    for (uint32_t host = first_host + 1; host < scenario->topology.host_count; host++) {
        if (scenario->hosts[host].hca == hca) {
            is_shown[host] = true;
            others++;
        }
    }
    fprintf(stream, "%s%s", first_host ? "\n" : "", hca->name);
    if (others + 1 < scenario->topology.host_count) {
        fputs(" at ", stream);
        plain_text_print(stream, scenario->topology.nodes[first_host].name);
        if (others)
            fprintf(stream, " and %" PRIu32 " other host%s", others, plural(others, "s"));
    }
    fputc('\n', stream);
}

bool view_adapters(FILE *stream, const struct scenario *scenario)
{
    struct arena arena = {0};
    bool *is_shown = arena_alloc(&arena, scenario->topology.host_count, sizeof *is_shown);
    for (uint32_t host = 0; !arena.failed && host < scenario->topology.host_count; host++) {
        if (is_shown[host])
            continue;
        print_heading(stream, scenario, host, is_shown);
        for (const struct hca_figure *figure = hca_figures(scenario->hosts[host].hca, &arena);
             figure && figure->key; figure++)
            print_figure(stream, figure);
    }
    bool ok = !arena.failed;
    arena_free(&arena);
    return ok;
}
