/* Two QPs of libibtwin-transport, joined by a wire that damages the second packet. */
#include <stdio.h>
#include <string.h>

#include <ibtwin/transport.h>

enum {
    KEY = 0x1234,
    MESSAGE_BYTES = 3000,
};

static uint8_t source[MESSAGE_BYTES], region[MESSAGE_BYTES];

static void *find_memory(void *context, uint32_t rkey, uint64_t address, uint32_t bytes,
                         uint32_t right)
{
    bool is_allowed = rkey == KEY && right == IBTWIN_ACCESS_REMOTE_WRITE &&
                      address <= sizeof region && bytes <= sizeof region - address;
    return is_allowed ? (uint8_t *)context + address : NULL;
}

static bool open_qp(uint32_t number, uint32_t peer, struct ibtwin_transport_qp **qp)
{
    struct ibtwin_transport_init_attr init = {.qp_type = IBTWIN_QPT_RC,
                                              .qp_num = number,
                                              .ack_every = 16,
                                              .context = region,
                                              .find_memory = find_memory};
    struct ibtwin_transport_attr attr = {.dest_qp_num = peer,
                                         .path_mtu = 1024,
                                         .qp_access_flags = IBTWIN_ACCESS_REMOTE_WRITE,
                                         .timeout = 14,
                                         .retry_cnt = 7};
    return ibtwin_transport_create_qp(&init, qp) == IBTWIN_OK &&
           ibtwin_transport_modify_qp(*qp, IBTWIN_QPS_RTS, &attr) == IBTWIN_OK;
}

/* Whether anything was sent. */
static bool carry(const struct ibtwin_transport_codec *codec, struct ibtwin_transport_qp *from,
                  struct ibtwin_transport_qp *to, uint64_t now_ps)
{
    static uint32_t count;
    uint32_t count_before = count;
    struct ibtwin_transport_packet packet;
    uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES];
    size_t size = 0;
    while (ibtwin_transport_transmit(from, now_ps, &packet) &&
           ibtwin_transport_encode(codec, &packet, bytes, &size) == IBTWIN_OK) {
        printf("%s %u", ibtwin_transport_opcode_name(packet.opcode), packet.psn);
        if (++count == 2)
            bytes[size / 2] ^= 1;
        bool has_arrived =
            ibtwin_transport_decode(codec, bytes, size, &packet) == IBTWIN_TRANSPORT_SOUND &&
            ibtwin_transport_receive(to, now_ps, &packet) == IBTWIN_OK;
        puts(has_arrived ? "" : " (lost)");
    }
    return count > count_before;
}

static bool write_once(const struct ibtwin_transport_codec *codec,
                       struct ibtwin_transport_qp *client, struct ibtwin_transport_qp *server)
{
    struct ibtwin_transport_send_wr request = {.opcode = IBTWIN_WR_RDMA_WRITE,
                                               .send_flags = IBTWIN_SEND_SIGNALED,
                                               .buffer = memset(source, 7, sizeof source),
                                               .length = sizeof source,
                                               .rkey = KEY};
    if (ibtwin_transport_post_send(client, &request) != IBTWIN_OK)
        return false;
    struct ibtwin_wc wc;
    for (uint64_t now_ps = 0; !ibtwin_transport_poll(client, &wc); now_ps += IBTWIN_US) {
        if (carry(codec, client, server, now_ps) || carry(codec, server, client, now_ps))
            continue;
        now_ps = ibtwin_transport_deadline_ps(client);
        ibtwin_transport_expire(client, now_ps);
    }
    puts(ibtwin_transport_wc_status_name(wc.status));
    return wc.status == IBTWIN_WC_SUCCESS && memcmp(region, source, sizeof region) == 0;
}

int main(void)
{
    struct ibtwin_transport_codec *codec = NULL;
    struct ibtwin_transport_qp *client = NULL;
    struct ibtwin_transport_qp *server = NULL;
    bool has_worked = ibtwin_transport_create_codec(&codec) == IBTWIN_OK &&
                      open_qp(10, 11, &client) && open_qp(11, 10, &server) &&
                      write_once(codec, client, server);
    ibtwin_transport_destroy_qp(client);
    ibtwin_transport_destroy_qp(server);
    ibtwin_transport_destroy_codec(codec);
    return !has_worked;
}
