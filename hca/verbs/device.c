#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "hca/verbs/internal.h"

struct verbs_commons verbs_commons_in(struct arena *arena, const struct verbs_listener *listener)
{
    return (struct verbs_commons){.listener = listener,
                                  .arena = arena,
                                  .cq_entries = POOL_OF(struct cq_entry, arena),
                                  .shortest_timeout_ps = TIME_NEVER};
}

void verbs_commons_free(struct verbs_commons *commons)
{
    free(commons->keys);
}

void verbs_device_init(struct verbs_device *device, struct hca *hca, struct verbs_commons *commons)
{
    *device = (struct verbs_device){.hca = hca, .commons = commons};
    host_memory_init(&device->memory);
    hca->memory = &device->memory.memory;
}

void verbs_device_free(struct verbs_device *device)
{
    for (uint32_t i = 0; device->hca && i < device->hca->qp_count; i++) {
        struct ibtwin_qp *qp = verbs_qp_of(device->hca->qps[i]);
        if (qp)
            qp_discard_work(qp);
    }
    for (struct ibtwin_srq *srq = device->srqs; srq; srq = srq->next)
        receive_queue_discard(&srq->queue);
    host_memory_free(&device->memory);
    free(device->allocations);
}

enum ibtwin_status verbs_refuse(struct verbs_call *call, enum ibtwin_status status,
                                const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(call->message, sizeof call->message, format, args);
    va_end(args);
    return status;
}

enum ibtwin_status verbs_out_of_memory(struct verbs_call *call)
{
    kernel_run_out_of_memory(call->device->hca->kernel);
    return verbs_refuse(call, IBTWIN_EMACHINE, "the machine is out of memory");
}

bool verbs_allocate(struct verbs_device *device, uint64_t address, uint64_t bytes, uint8_t fill)
{
    if (!GROW(device->allocations, device->allocation_count, device->allocation_capacity))
        return false;
    device->allocations[device->allocation_count++] = (struct allocation){address, bytes};
    return host_memory_fill(&device->memory, address, bytes, fill);
}

enum ibtwin_status verbs_check_range(struct verbs_call *call, uint64_t address, uint64_t bytes)
{
    const struct verbs_device *device = call->device;
    uint32_t below = 0;
    for (uint32_t above = device->allocation_count; below < above;) {
        uint32_t middle = below + (above - below) / 2;
        if (device->allocations[middle].address <= address)
            below = middle + 1;
        else
            above = middle;
    }
    if (bytes == 0 || host_memory_maps(&device->memory, address, bytes) ||
        (below && range_is_within(address, bytes, device->allocations[below - 1].address,
                                  device->allocations[below - 1].bytes)))
        return IBTWIN_OK;
    return verbs_refuse(call, IBTWIN_EFAULT,
                        "%" PRIu64 " bytes at 0x%" PRIx64
                        " do not lie within one region or allocation of this host",
                        bytes, address);
}

void verbs_raise(struct verbs_device *device, struct ibtwin_async_event event, struct origin origin)
{
    struct verbs_event *raised = arena_alloc(device->commons->arena, 1, sizeof *raised);
    if (!raised) {
        kernel_run_out_of_memory(device->hca->kernel);
        return;
    }
    *raised = (struct verbs_event){.event = event, .origin = origin};
    *(device->first_event ? &device->last_event->next : &device->first_event) = raised;
    device->last_event = raised;
    device->commons->listener->raised(device, raised);
}

void *object_create(struct verbs_call *call, size_t bytes)
{
    struct verbs_object *object = arena_alloc(call->device->commons->arena, 1, bytes);
    if (object)
        object->device = call->device;
    return object;
}

enum ibtwin_status object_check(struct verbs_call *call, const void *handle, const char *what)
{
    const struct verbs_object *object = handle;
    if (object && object->device == call->device && !object->is_destroyed)
        return IBTWIN_OK;
    const char *problem =
        object && object->is_destroyed ? "has been destroyed" : "is on another host";
    verbs_refuse(call, IBTWIN_EINVAL, "the %s %s", what, object ? problem : "is missing");
    return IBTWIN_EINVAL;
}

enum ibtwin_status object_destroy(struct verbs_call *call, void *handle, const char *what,
                                  const char *users)
{
    TRY(object_check(call, handle, what));
    struct verbs_object *object = handle;
    if (object->users)
        return verbs_refuse(call, IBTWIN_EBUSY, "the %s is still used by %s (%u)", what, users,
                            object->users);
    object->is_destroyed = true;
    return IBTWIN_OK;
}

enum ibtwin_status check_limit(struct verbs_call *call, const char *name, uint64_t value,
                               uint64_t least, uint64_t most)
{
    if (value >= least && value <= most)
        return IBTWIN_OK;
    return verbs_refuse(call, IBTWIN_EINVAL,
                        "%s is %" PRIu64 ", but this adapter takes %" PRIu64 " to %" PRIu64, name,
                        value, least, most);
}

enum ibtwin_status verbs_alloc_pd(struct verbs_call *call, struct ibtwin_pd **pd)
{
    *pd = object_create(call, sizeof **pd);
    return *pd ? IBTWIN_OK : verbs_out_of_memory(call);
}

enum ibtwin_status verbs_dealloc_pd(struct verbs_call *call, struct ibtwin_pd *pd)
{
    return object_destroy(call, pd, "PD", "regions, windows, QPs, SRQs or address handles");
}

enum ibtwin_status check_address(struct verbs_call *call, const struct ibtwin_ah_attr *attr)
{
    return check_limit(call, "sl", attr->sl, 0, WIRE_SL_COUNT - 1);
}

enum ibtwin_status verbs_create_ah(struct verbs_call *call, struct ibtwin_pd *pd,
                                   const struct ibtwin_ah_attr *attr, struct ibtwin_ah **ah)
{
    TRY(object_check(call, pd, "PD"));
    TRY(check_address(call, attr));
    const struct wire_grh *grh = NULL;
    TRY(route_keep(call, attr, &grh));
    *ah = object_create(call, sizeof **ah);
    if (!*ah)
        return verbs_out_of_memory(call);
    (*ah)->pd = pd;
    (*ah)->grh = grh;
    (*ah)->packet_delay = attr->inter_packet_delay;
    (*ah)->address = route_address(call->device->hca, attr);
    pd->object.users++;
    return IBTWIN_OK;
}

enum ibtwin_status verbs_destroy_ah(struct verbs_call *call, struct ibtwin_ah *ah)
{
    TRY(object_destroy(call, ah, "address handle", ""));
    ah->pd->object.users--;
    return IBTWIN_OK;
}
