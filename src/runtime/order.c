#include "runtime/order.h"

#include "runtime/backend.h"

#include <xccl/settings.h>

#include <stdlib.h>

xccl_status xccl_order_create(xccl_device *device, xccl_order **out)
{
    if (!device || !out)
        return xccl_fail_null(__func__, "device or out");
    xccl_order *order = calloc(1, sizeof *order + device->table->order_state_bytes);
    if (!order)
        return xccl_fail(XCCL_NO_MEMORY, "no memory for an order");

    void *ended = NULL; /* keeps the device open */
    int64_t orders_replays = 1;
    xccl_status status = xccl_setting_integer("XCCL_ORDER_REPLAYS", &orders_replays);
    if (status == XCCL_OK)
        status = xccl_process_identify(&order->process);
    if (status == XCCL_OK)
        status = xccl_alloc(device, sizeof *order->ended, &ended);
    if (status != XCCL_OK) {
        free(order);
        return status;
    }
    order->device = device;
    order->ended = ended;
    order->orders_replays = orders_replays != 0;
    order->state = order + 1;
    atomic_fetch_add(&device->orders, 1);
    *out = order;
    return XCCL_OK;
}

void xccl_order_destroy(xccl_order *order)
{
    if (!order)
        return;
    if (order->device->table->finish_order)
        order->device->table->finish_order(order);
    atomic_fetch_sub(&order->device->orders, 1);
    (void)xccl_free(order->ended);
    free(order);
}

xccl_status xccl_order_is_idle(xccl_order *order, bool *out)
{
    if (!order || !out)
        return xccl_fail_null(__func__, "order or out");
    return order->device->table->order_is_idle(order, out);
}

bool xccl_order_was_captured(const xccl_order *order)
{
    return order && atomic_load(&order->captured);
}

bool xccl_order_is_alone(const xccl_order *order)
{
    return atomic_load(&order->device->orders) == 1;
}

bool xccl_order_hides_replays(const xccl_order *order)
{
    return xccl_order_was_captured(order) && !order->orders_replays;
}

void xccl_order_hold_on_failure(xccl_order *order, const xccl_context *context)
{
    order->holding = context;
}
