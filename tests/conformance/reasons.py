"""Why a test of pyverbs does not pass. An outcome that fits none of these is an error."""
from dataclasses import dataclass


@dataclass(frozen=True)
class Reason:
    outcome: str
    test: str  # a pattern for its name
    message: str  # and one for what it said
    text: str
    cure: str | None = None  # a setting with which it must pass


EARLY_SENDS = "hca.refuse_early_sends=true"

REASONS = [
    Reason("fail", "test_post_send_qp_state_bad_flow", "PyverbsRDMAError not raised",
           "It wants `EINVAL` for a send that is posted in RESET, as the specification does. By "
           "default ibtwin takes the send and loses it, as most adapters do "
           "([Q4](../docs/protocol.md#where-adapters-differ)), and warns with `send_before_rts`. "
           f"It passes with `--set {EARLY_SENDS}`, which the script checks", EARLY_SENDS),
    Reason("skip", "", "Create XRCD is not supported", "XRC is not modelled"),
    Reason("skip", "test_odp", "No ODP caps|Huge pages", "On-demand paging is not modelled"),
    Reason("skip", "", "Device memory is not supported", "The adapter has no memory of its own"),
    Reason("skip", "dmabuf", "/dev/dri/renderD",
           "They need a GPU's dma-buf, which ibtwin could not register either"),
    Reason("skip", "test_flow|test_rss|raw_qp",
           "by root on Ethernet|QP type 8 is not supported|Raw Packet QP .* not supported",
           "Raw packet QPs, and so flow steering and RSS, are not modelled"),
    Reason("skip", "test_tag_matching", "Extended CQ is not supported",
           "Tag matching is not modelled, so a CQ that reports tags is refused"),
    Reason("skip", "atomic_write", "Extended QP is not supported",
           "The atomic Write opcode is not modelled, so a QP that asks for it is refused"),
    Reason("skip", "test_shared_pd", "Importing a device is not supported",
           "A context cannot be imported from another's descriptor"),
    Reason("skip", "test_huge_page_traffic", "Huge pages",
           "It needs huge pages on the real machine, which the script hides"),
    Reason("skip", "test_create_ah_roce", "Link layer .* is InfiniBand", "It is only for RoCE"),
]
