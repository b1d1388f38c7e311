#include "runner/report/happening_words.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fabric/link.h"
#include "hca/transport/qp.h"
#include "model/time.h"
#include "model/wire/general_mads.h"
#include "model/wire/smp.h"
#include "runner/report/plain_text.h"

enum {
    LONGEST_NAME_BYTES = 40
};

PRINTF_LIKE(2, 0) static void add_list(struct words *words, const char *format, va_list args)
{
    size_t length = strlen(words->text);
    vsnprintf(words->text + length, sizeof words->text - length, format, args);
}

void words_add(struct words *words, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_list(words, format, args);
    va_end(args);
}

void words_add_item(struct words *words, const char *format, ...)
{
    if (*words->text)
        words_add(words, ", ");
    va_list args;
    va_start(args, format);
    add_list(words, format, args);
    va_end(args);
}

struct words words_of_name(const char *name)
{
    size_t length = 0;
    while (name[length] && length < LONGEST_NAME_BYTES)
        length += max_u64(plain_text_printable_bytes(name + length), 1);
    struct words words = {0};
    words_add(&words, "%.*s%s", (int)length, name, name[length] ? "..." : "");
    return words;
}

static void add_size(struct words *words, uint32_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    uint32_t unit = 0;
    for (; bytes && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    words_add_item(words, "%u %s", bytes, units[unit]);
}

bool happening_is_nak(const struct happening *packet)
{
    return wire_operation(packet->packet.opcode) == WIRE_ACKNOWLEDGE &&
           packet->packet.syndrome >= WIRE_RNR_NAK;
}

bool happening_is_response(const struct happening *packet)
{
    return wire_traits(packet->packet.opcode) & WIRE_IS_RESPONSE ||
           packet->packet.mad_method == MAD_GET_RESPONSE;
}

bool happening_is_for_subnet(const struct happening *packet)
{
    uint8_t class = packet->packet.mad_class;
    return class && class != MAD_CLASS_CM && class != MAD_CLASS_ADMINISTRATION;
}

static const char *attribute_name(uint8_t class, uint16_t attribute)
{
    static const char *const cm[] = {
        [CM_REQ] = "REQ",   [CM_MRA] = "MRA",           [CM_REJ] = "REJ",
        [CM_REP] = "REP",   [CM_RTU] = "RTU",           [CM_DREQ] = "DREQ",
        [CM_DREP] = "DREP", [CM_SIDR_REQ] = "SIDR_REQ", [CM_SIDR_REP] = "SIDR_REP"};
    static const char *const others[] = {[SMP_NOTICE] = "Notice",
                                         [SMP_NODE_DESCRIPTION] = "NodeDescription",
                                         [SMP_NODE_INFO] = "NodeInfo",
                                         [SMP_SWITCH_INFO] = "SwitchInfo",
                                         [SMP_PORT_INFO] = "PortInfo",
                                         [SMP_SL_TO_VL_TABLE] = "SLtoVLMappingTable",
                                         [SMP_VL_ARBITRATION] = "VLArbitrationTable",
                                         [SMP_FORWARDING_TABLE] = "LinearForwardingTable",
                                         [SMP_SM_INFO] = "SMInfo",
                                         [SA_PATH_RECORD] = "PathRecord"};
    const char *name = NULL;
    if (class == MAD_CLASS_CM && attribute < COUNT_OF(cm))
        name = cm[attribute];
    else if (attribute < COUNT_OF(others))
        name = others[attribute];
    return name ? name : "unknown";
}

static const char *method_name(uint8_t method)
{
    switch (method) {
    case MAD_GET:
        return "Get";
    case MAD_SET:
        return "Set";
    case MAD_TRAP:
        return "Trap";
    case MAD_TRAP_REPRESS:
        return "TrapRepress";
    default:
        return method == MAD_GET_RESPONSE ? "GetResp" : "Send";
    }
}

struct words words_of_method(const struct happening *datagram)
{
    struct words words = {0};
    words_add(&words, "%s%s",
              datagram->packet.mad_class == MAD_CLASS_ADMINISTRATION ? "SubnAdm" : "Subn",
              method_name(datagram->packet.mad_method));
    return words;
}

const char *happening_port_order(const struct happening *datagram)
{
    if (datagram->packet.mad_method != MAD_SET)
        return NULL;
    if (datagram->packet.port_info.state == PORT_ARMED)
        return "Armed";
    return datagram->packet.port_info.state == PORT_ACTIVE ? "Active" : NULL;
}

/* Every Set repeats the port's LID, so that is news only where the state stays. */
static void add_port_info(struct words *words, const struct happening *send)
{
    const char *order = happening_port_order(send);
    if (order)
        words_add(words, ": port %u %s", send->packet.port_info.port, order);
    else if (send->packet.mad_method == MAD_SET && send->packet.port_info.lid)
        words_add(words, ": LID %u", send->packet.port_info.lid);
    else if (send->packet.mad_method != MAD_GET_RESPONSE)
        words_add(words, ": port %u", send->packet.port_info.port);
}

struct words words_of_opcode(const struct happening *packet)
{
    struct words words = {0};
    uint8_t opcode = packet->packet.opcode;
    uint8_t class = packet->packet.mad_class;
    const char *attribute = attribute_name(class, packet->packet.mad_attribute);
    if (class == MAD_CLASS_CM)
        words_add(&words, "CM %s", attribute);
    else if (class)
        words_add(&words, "%s(%s)", words_of_method(packet).text, attribute);
    else if (happening_is_nak(packet))
        words_add(&words, packet->packet.syndrome < WIRE_NAK ? "RNR NAK" : "NAK");
    else if (wire_operation(opcode) == WIRE_ACKNOWLEDGE)
        words_add(&words, "ACK");
    else if (wire_service(opcode) == WIRE_RD)
        words_add(&words, "RD %s", wire_opcode_name(opcode));
    else if (wire_service(opcode) == WIRE_UC || wire_service(opcode) == WIRE_UD)
        words_add(&words, "%s %s", wire_service(opcode) == WIRE_UC ? "UC" : "UD",
                  wire_opcode_name(opcode));
    else
        words_add(&words, "%s", wire_opcode_name(opcode));
    return words;
}

static void add_credits(struct words *words, const struct happening *happening)
{
    if (happening->credits != HAPPENING_NONE)
        words_add_item(words, "%u credit%s", happening->credits, plural(happening->credits, "s"));
}

static void add_cargo(struct words *words, const struct happening *send)
{
    uint8_t cargo = send->packet.cargo;
    if (cargo == CARGO_ARP_REQUEST || cargo == CARGO_ARP_REPLY)
        words_add(words, ": ARP %s", cargo == CARGO_ARP_REQUEST ? "request" : "reply");
    else if (cargo)
        words_add(words, ": TCP %s %u", cargo == CARGO_TCP_ACK ? "ack" : "seq",
                  send->packet.tcp_number);
}

struct words words_of_packet(const struct happening *send)
{
    static const char *const naks[] = {"sequence error", "invalid request", "remote access error",
                                       "remote operation error", "invalid RD request"};
    struct words words = words_of_opcode(send);
    uint8_t code = send->packet.syndrome & WIRE_SYNDROME_CODE_MASK;
    if (happening_is_for_subnet(send) && send->packet.mad_attribute == SMP_PORT_INFO)
        add_port_info(&words, send);
    if (send->packet.mad_class || send->packet.opcode == WIRE_CNP)
        return words;
    words_add(&words, " PSN %u", send->packet.psn);
    add_cargo(&words, send);
    if (happening_is_nak(send) && send->packet.syndrome < WIRE_NAK)
        words_add(&words, ": not ready, wait %s", time_text(qp_rnr_wait_ps(code)).text);
    else if (happening_is_nak(send) && code < COUNT_OF(naks))
        words_add(&words, ": %s", naks[code]);
    else if (happening_is_response(send))
        add_credits(&words, send);
    else if (wire_operation(send->packet.opcode) == WIRE_RDMA_READ_REQUEST)
        add_size(&words, send->bytes);
    if (send->packet.is_resent)
        words_add(&words, ", again");
    return words;
}

static void add_requester(struct words *words, const struct happening *happening)
{
    add_credits(words, happening);
    if (happening->credits != HAPPENING_NONE)
        words_add(words, " left");
    if (happening->reads != HAPPENING_NONE)
        words_add_item(words, "%u Read%s out", happening->reads, plural(happening->reads, "s"));
}

static void tell_of_send(struct words *words, const struct happening *send, bool is_ethernet)
{
    if (send->duration_ps)
        words_add(words, "waited %s for %s", time_text(send->duration_ps).text,
                  is_ethernet ? "a pause to end" : "link credits");
    if (!happening_is_response(send))
        add_requester(words, send);
}

static void add_retry(struct words *words, const struct happening *happening)
{
    if (happening->has_given_up)
        words_add(words, "no retries left");
    else if (happening->kind == HAPPENED_TIMEOUT && happening->detail)
        words_add(words, "%s, %u %s left", happening->detail, happening->retries_left,
                  happening->retries_left == 1 ? "retry" : "retries");
    else
        words_add(words, "back to PSN %u, %u %s left", happening->oldest_psn,
                  happening->retries_left, happening->retries_left == 1 ? "retry" : "retries");
}

static void tell_of_fatal(struct words *words, const struct happening *arrival)
{
    if (arrival->detail)
        words_add(words, "refused: %s", arrival->detail);
    else if (happening_is_nak(arrival) && arrival->packet.syndrome <= WIRE_NAK_SEQUENCE)
        words_add(words, "no retries left");
    else
        words_add(words, "the request fails");
}

static void tell_of_acceptance(struct words *words, const struct happening *arrival)
{
    if (wire_operation(arrival->packet.opcode) == WIRE_ACKNOWLEDGE)
        words_add(words, "acknowledged to PSN %u", arrival->packet.psn);
    else if (arrival->packet.opcode == WIRE_CNP)
        words_add(words, "hears of congestion");
    else if (!arrival->packet.mad_class)
        words_add(words, "accepted");
}

static void tell_of_arrival(struct words *words, const struct happening *arrival)
{
    bool is_acknowledge = wire_operation(arrival->packet.opcode) == WIRE_ACKNOWLEDGE;
    switch ((enum reception)arrival->packet.reception) {
    case RECEPTION_ACCEPTED:
        tell_of_acceptance(words, arrival);
        break;
    case RECEPTION_HELD:
        words_add(words, "early: held");
        break;
    case RECEPTION_KEPT:
        words_add(words, "early: kept");
        break;
    case RECEPTION_GAP_REPORT:
        words_add(words, "learns what is missing");
        break;
    case RECEPTION_OUT_OF_TURN:
    case RECEPTION_EARLY:
        words_add(words, "early: dropped");
        break;
    case RECEPTION_DUPLICATE:
        words_add(words, is_acknowledge ? "acknowledges nothing new" : "duplicate");
        break;
    case RECEPTION_NO_RECEIVE:
        words_add(words, "no receive: dropped");
        break;
    case RECEPTION_GO_BACK:
        words_add(words, "%s", happening_is_nak(arrival) ? "" : "a response is missing: ");
        add_retry(words, arrival);
        return;
    case RECEPTION_RNR_WAIT:
        words_add(words, "starts the RNR timer, %s", time_text(arrival->duration_ps).text);
        return;
    case RECEPTION_FATAL:
        tell_of_fatal(words, arrival);
        return;
    case RECEPTION_DROPPED:
        words_add(words, "dropped: %s", arrival->detail);
    }
    if (arrival->expected_psn != HAPPENING_NONE)
        words_add_item(words, "expects PSN %u", arrival->expected_psn);
    else if (arrival->oldest_psn != HAPPENING_NONE && !is_acknowledge &&
             arrival->reads != HAPPENING_NONE && arrival->reads)
        words_add_item(words, "expects PSN %u", arrival->oldest_psn);
    add_requester(words, arrival);
}

static void tell_of_request(struct words *words, const struct happening *happening)
{
    const char *name = happening->request.name;
    bool is_post = happening->kind == HAPPENED_POST;
    if (is_post)
        words_add(words, "posts %s", name);
    else if (happening->detail)
        words_add(words, "%s fails: %s", name, happening->detail);
    else if (happening->request.is_unsignaled)
        words_add(words, "%s ends without a completion", name);
    else
        words_add(words, "%s completes", name);
    if (is_post ? happening->bytes : happening->request.is_receive && !happening->detail)
        add_size(words, happening->bytes);
    if (happening->request.wr_id)
        words_add_item(words, "wr_id %" PRIu64, happening->request.wr_id);
    if (is_post && happening->request.is_fenced)
        words_add_item(words, "fenced");
    if (is_post && happening->request.is_unsignaled)
        words_add_item(words, "unsignalled");
}

static void tell_of_memory(struct words *words, const struct happening *happening, const char *verb)
{
    if (!happening->memory.region)
        words_add(words, "%s 0x%" PRIx64, verb, happening->memory.offset);
    else
        words_add(words, "%s %s", verb, words_of_name(happening->memory.region).text);
    if (happening->memory.region && happening->memory.offset)
        words_add(words, " + %" PRIu64, happening->memory.offset);
    add_size(words, happening->bytes);
}

struct words words_of_happening(const struct happening *happening, const struct topology *topology)
{
    struct words words = {0};
    switch ((enum happening_kind)happening->kind) {
    case HAPPENED_SEND:
        tell_of_send(&words, happening, topology_is_ethernet(topology));
        break;
    case HAPPENED_ARRIVAL:
        tell_of_arrival(&words, happening);
        break;
    case HAPPENED_LOSS:
        words_add(&words, "lost: %s %s", happening->detail,
                  words_of_name(topology->nodes[happening->node].name).text);
        break;
    case HAPPENED_HOP:
        break;
    case HAPPENED_STALL:
        words_add(&words, "%s%u",
                  topology_is_ethernet(topology) ? "is paused on priority "
                                                 : "waits for link credits on VL",
                  happening->packet.vl);
        break;
    case HAPPENED_POST:
    case HAPPENED_COMPLETION:
        tell_of_request(&words, happening);
        break;
    case HAPPENED_TIMEOUT:
        if (happening->duration_ps)
            words_add(&words, "timeout after %s: ", time_text(happening->duration_ps).text);
        else
            words_add(&words, "silence while a gap is open: ");
        add_retry(&words, happening);
        break;
    case HAPPENED_RNR_EXPIRY:
        if (happening->detail)
            words_add(&words, "RNR timer ends: %s", happening->detail);
        else
            words_add(&words, "RNR timer ends: back to PSN %u", happening->oldest_psn);
        break;
    case HAPPENED_WAIT:
        words_add(&words, "waits for %s", happening->detail ? happening->detail : "nothing");
        break;
    case HAPPENED_STATE:
        words_add(&words, "QP enters %s", happening->detail);
        break;
    case HAPPENED_COMMIT:
        tell_of_memory(&words, happening, "DMA commits to");
        break;
    case HAPPENED_FETCH:
        tell_of_memory(&words, happening, "DMA reads");
        break;
    case HAPPENED_STORE:
        tell_of_memory(&words, happening, "CPU stores to");
        break;
    case HAPPENED_FAILED_ASSERTION:
        words_add(&words, "an assertion fails");
    }
    return words;
}
