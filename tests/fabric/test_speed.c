#include "fabric/speed.h"
#include "tests/support/check.h"

static struct link_speed parsed(const char *text)
{
    struct link_speed speed = {0};
    REQUIRE(link_speed_parse(text, &speed));
    return speed;
}

static void data_rates_are_lanes_times_signalling_less_line_coding(void)
{
    static const struct {
        const char *text;
        double gbps;
    } cases[] = {
        {"1xSDR", 2.5 * 8 / 10},
        {"4xDDR", 4 * 5.0 * 8 / 10},
        {"12xQDR", 12 * 10.0 * 8 / 10},
        {"4xFDR10", 4 * 10.3125 * 64 / 66},
        {"4xFDR", 4 * 14.0625 * 64 / 66},
        {"8xEDR", 8 * 25.78125 * 64 / 66},
        {"2xHDR", 100},
        {"4xNDR", 400},
        {"4xXDR", 800},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_NEAR(link_speed_gbps(parsed(cases[i].text)), cases[i].gbps, 1e-12);
        CHECK_TEXT(link_speed_text(parsed(cases[i].text)).text, cases[i].text);
    }
}

static void spaces_and_letter_case_are_ignored(void)
{
    CHECK_TEXT(link_speed_text(parsed(" 12 X fdr10 ")).text, "12xFDR10");
}

static void other_texts_are_refused(void)
{
    static const char *const texts[] = {"", "EDR", "4x", "3xEDR", "4xEDR1", "4xEDR4xEDR4xEDR"};
    struct link_speed speed;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK(!link_speed_parse(texts[i], &speed));
}

static void efficiencies_reproduce_published_perftest_plateaus(void)
{
    static const struct {
        const char *text;
        double mtu_bytes, plateau_gbps;
    } runs[] = {{"4xQDR", 2048, 30.75},
                {"4xFDR", 4096, 52.36},
                {"4xEDR", 4096, 96.57},
                {"4xHDR", 4096, 196.8},
                {"4xNDR", 4096, 392.3}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        struct link_speed speed = parsed(runs[i].text);
        double payload_share = runs[i].mtu_bytes / (runs[i].mtu_bytes + 26);
        CHECK_NEAR(link_speed_gbps(speed) * link_speed_efficiency(speed) * payload_share,
                   runs[i].plateau_gbps, 0.0005);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(data_rates_are_lanes_times_signalling_less_line_coding),
                     TEST(spaces_and_letter_case_are_ignored), TEST(other_texts_are_refused),
                     TEST(efficiencies_reproduce_published_perftest_plateaus));
}
