/* Unique ids, and the four ways to meet. */
#include "bootstrap/launcher.h"
#include "bootstrap/meeting.h"
#include "bootstrap/registrar.h"
#include "bootstrap/unique_id.h"
#include "platform/interface.h"

#include <xccl/struct_size.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static xccl_status fail_null(const char *what)
{
    return xccl_fail(XCCL_INVALID_ARGUMENT, "%s is NULL", what);
}

/* The config's text, else the setting's. */
static xccl_status choose_text(const char *given, const char *setting,
                               char out[XCCL_SETTING_CAPACITY])
{
    if (!given || !*given)
        return xccl_setting_text(setting, out, XCCL_SETTING_CAPACITY);
    if (snprintf(out, XCCL_SETTING_CAPACITY, "%s", given) >= XCCL_SETTING_CAPACITY)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config's value for %s has over %d characters",
                         setting, XCCL_SETTING_CAPACITY - 1);
    return XCCL_OK;
}

/* An id does not say whether its maker had a token, but the secret of none is known. */
static xccl_entrance_key key_of(xccl_secret secret)
{
    xccl_secret of_no_token = xccl_secret_derive(NULL, "", 0);
    return (xccl_entrance_key){secret, memcmp(&secret, &of_no_token, sizeof secret) == 0};
}

/* Fills in all but the root. The secret is the token's. */
static xccl_status resolve_config(const xccl_bootstrap_config *given, xccl_meeting *meeting)
{
    xccl_bootstrap_config config;
    xccl_status status = xccl_struct_read("xccl_bootstrap_config", given, &config, sizeof config);
    if (status != XCCL_OK)
        return status;
    if (isnan(config.timeout_seconds))
        return xccl_fail(XCCL_INVALID_ARGUMENT, "the config's timeout_seconds is not a number");
    xccl_node_options *options = &meeting->options;
    *options = (xccl_node_options){config.timeout_seconds, 0, config.cancel};
    char token[XCCL_SETTING_CAPACITY] = "";
    status = xccl_setting_seconds("XCCL_SILENCE_TIMEOUT", &options->silence_seconds);
    if (status == XCCL_OK && config.timeout_seconds == 0)
        status = xccl_setting_seconds("XCCL_TIMEOUT", &options->timeout_seconds);
    if (status == XCCL_OK)
        status = choose_text(config.interfaces, "XCCL_SOCKET_IFNAME", meeting->interfaces);
    if (status == XCCL_OK)
        status = choose_text(config.token, "XCCL_JOB_TOKEN", token);
    meeting->key = key_of(xccl_secret_derive(NULL, token, strlen(token)));
    return status;
}

static xccl_status plan_meeting(int rank, int size, const xccl_bootstrap_config *config,
                                xccl_bootstrap *const *out, xccl_meeting *meeting)
{
    *meeting = (xccl_meeting){.rank = rank, .size = size};
    if (!out)
        return fail_null("the place for the bootstrap");
    if (size < 1 || size > XCCL_MAX_RANKS)
        return xccl_fail(size < 1 ? XCCL_INVALID_ARGUMENT : XCCL_UNSUPPORTED,
                         "the size is %d; a job has 1 to %d ranks", size, XCCL_MAX_RANKS);
    if (rank < 0 || rank >= size)
        return xccl_fail(XCCL_INVALID_ARGUMENT, "rank %d is not a rank from 0 to %d", rank,
                         size - 1);
    return resolve_config(config, meeting);
}

static xccl_status open_registrar(xccl_meeting *meeting, xccl_registrar **registrar,
                                  xccl_unique_id *out)
{
    xccl_interface interface;
    xccl_status status = xccl_interface_find(meeting->interfaces, NULL, &interface);
    if (status != XCCL_OK)
        return status;
    xccl_invitation invitation = {.address = interface.address};
    int listener = -1;
    xccl_exit_prepare();
    status = xccl_secret_random(&invitation.secret);
    meeting->key = key_of(invitation.secret);
    if (status == XCCL_OK)
        status = xccl_socket_listen(&invitation.address, &listener);
    if (status == XCCL_OK)
        status = xccl_registrar_start(listener, meeting, registrar);
    if (status == XCCL_OK)
        xccl_unique_id_encode(&invitation, out);
    return status;
}

xccl_status xccl_unique_id_create(xccl_unique_id *out)
{
    xccl_meeting meeting = {0};
    xccl_status status = out ? resolve_config(NULL, &meeting) : fail_null("the place for the id");
    return status == XCCL_OK ? open_registrar(&meeting, NULL, out) : status;
}

xccl_status xccl_unique_id_from_address(const char *address, xccl_unique_id *out)
{
    if (!address || !out)
        return fail_null(address ? "the place for the id" : "the address");
    xccl_meeting meeting = {0};
    xccl_invitation invitation = {.held_by_rank_0 = true};
    xccl_status status = resolve_config(NULL, &meeting);
    if (status == XCCL_OK)
        status = xccl_endpoint_parse(address, &invitation.endpoint);
    if (status != XCCL_OK)
        return status;
    if (strlen(invitation.endpoint.host) >= XCCL_ID_HOST_CAPACITY)
        return xccl_fail(XCCL_UNSUPPORTED,
                         "an id holds a host name of at most %d characters; give an IP address",
                         XCCL_ID_HOST_CAPACITY - 1);
    invitation.secret = meeting.key.secret;
    xccl_unique_id_encode(&invitation, out);
    return XCCL_OK;
}

static xccl_status meet_at(xccl_meeting *meeting, const xccl_endpoint *endpoint,
                           xccl_bootstrap **out)
{
    bool fixed = false;
    xccl_status status = xccl_endpoint_resolve(endpoint, &meeting->root, &fixed);
    if (status != XCCL_OK)
        return status;
    meeting->root_is_named = !fixed;
    /* Or another user's listener could send this rank on to another job of its own user. */
    xccl_secret *secret = &meeting->key.secret;
    if (meeting->key.is_public)
        *secret = xccl_secret_derive(secret, &endpoint->port, sizeof endpoint->port);
    return meeting->size == 1 ? xccl_meeting_skip(meeting, out) : xccl_meeting_hold(meeting, out);
}

static xccl_status meet_by_id(xccl_meeting *meeting, const xccl_unique_id *id, xccl_bootstrap **out)
{
    xccl_invitation invitation;
    xccl_status status = xccl_unique_id_decode(id, &invitation);
    if (status != XCCL_OK)
        return status;
    meeting->key = key_of(invitation.secret);
    if (invitation.held_by_rank_0)
        return meet_at(meeting, &invitation.endpoint, out);
    meeting->root = invitation.address;
    return xccl_meeting_join(meeting, out);
}

xccl_status xccl_bootstrap_create(const xccl_unique_id *id, int rank, int size,
                                  const xccl_bootstrap_config *config, xccl_bootstrap **out)
{
    if (!id)
        return fail_null("the unique id");
    xccl_meeting meeting;
    xccl_status status = plan_meeting(rank, size, config, out, &meeting);
    return status == XCCL_OK ? meet_by_id(&meeting, id, out) : status;
}

xccl_status xccl_bootstrap_create_from_address(const char *address, int rank, int size,
                                               const xccl_bootstrap_config *config,
                                               xccl_bootstrap **out)
{
    if (!address)
        return fail_null("the address");
    xccl_meeting meeting;
    xccl_endpoint endpoint;
    xccl_status status = plan_meeting(rank, size, config, out, &meeting);
    if (status == XCCL_OK)
        status = xccl_endpoint_parse(address, &endpoint);
    return status == XCCL_OK ? meet_at(&meeting, &endpoint, out) : status;
}

/* A rank 0 that could not make an id offers zeros, so that the others are not left waiting. */
static xccl_status share_id(xccl_allgather_callback allgather, void *user, int size,
                            xccl_unique_id *id)
{
    xccl_unique_id *all = calloc((size_t)size, sizeof *all);
    if (!all)
        return xccl_fail(XCCL_NO_MEMORY, "no memory to gather the ids of %d ranks", size);
    int result = allgather(user, id, all, sizeof *id);
    *id = all[0];
    free(all);
    if (result != 0)
        return xccl_fail(XCCL_NETWORK_ERROR, "the all-gather callback returned %d", result);
    if (id->bytes[0] == 0)
        return xccl_fail(XCCL_PEER_FAILED, "the all-gather callback brought no id from rank 0, "
                                           "whose own error says why");
    return XCCL_OK;
}

xccl_status xccl_bootstrap_create_from_callback(xccl_allgather_callback allgather, void *user,
                                                int rank, int size,
                                                const xccl_bootstrap_config *config,
                                                xccl_bootstrap **out)
{
    if (!allgather)
        return fail_null("the all-gather callback");
    xccl_meeting meeting;
    xccl_status status = plan_meeting(rank, size, config, out, &meeting);
    if (status != XCCL_OK)
        return status;
    xccl_unique_id id = {{0}};
    xccl_registrar *registrar = NULL;
    status = rank == 0 ? open_registrar(&meeting, &registrar, &id) : XCCL_OK;
    if (status != XCCL_OK) {
        char reason[XCCL_ERROR_CAPACITY];
        snprintf(reason, sizeof reason, "%s", xccl_last_error());
        share_id(allgather, user, size, &id);
        return xccl_fail(status, "%s", reason);
    }
    status = share_id(allgather, user, size, &id);
    if (status == XCCL_OK)
        status = meet_by_id(&meeting, &id, out);
    xccl_registrar_stop(registrar);
    return status;
}

/* Everyone on the host can read a socket's name, so it must not give the secret away. */
static xccl_status meet_on_this_host(xccl_meeting *meeting, xccl_bootstrap **out)
{
    char purpose[32];
    int length = snprintf(purpose, sizeof purpose, "socket of user %u", (unsigned)geteuid());
    meeting->key.is_public = false; /* a Unix socket keeps other users out by itself */
    xccl_secret name = xccl_secret_derive(&meeting->key.secret, purpose, (size_t)length);
    meeting->root = (xccl_address){.family = XCCL_FAMILY_UNIX};
    memcpy(meeting->root.bytes, name.bytes, sizeof name.bytes);
    return xccl_meeting_hold(meeting, out);
}

xccl_status xccl_bootstrap_create_from_env(const xccl_bootstrap_config *config,
                                           xccl_bootstrap **out)
{
    xccl_launcher_info info = {.struct_size = sizeof info};
    xccl_meeting meeting;
    xccl_status status = xccl_launcher_detect(&info);
    if (status == XCCL_OK)
        status = plan_meeting(info.rank, info.size, config, out, &meeting);
    if (status != XCCL_OK)
        return status;
    if (info.size == 1)
        return xccl_meeting_skip(&meeting, out);

    xccl_venue venue;
    status = xccl_launcher_find_venue(&info, !meeting.key.is_public, &venue);
    if (status != XCCL_OK)
        return status;
    meeting.key.secret = xccl_secret_derive(&meeting.key.secret, &venue.job, sizeof venue.job);
    meeting.job_variables = venue.keys[0] ? venue.keys : NULL;
    meeting.spans_hosts = venue.spans_hosts;
    if (!venue.root[0])
        return meet_on_this_host(&meeting, out);
    xccl_endpoint endpoint;
    status = xccl_endpoint_parse(venue.root, &endpoint);
    if (status != XCCL_OK)
        return xccl_fail(status, "%s: %s",
                         xccl_setting_is_set("XCCL_ROOT") ? "XCCL_ROOT" : "MASTER_ADDR",
                         xccl_last_error());
    return meet_at(&meeting, &endpoint, out);
}
