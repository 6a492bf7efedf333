/*
 * Connects the queue pairs of verbs.c through rdma_cm. They stay ours, so that they get our access
 * rights, which are fewer than librdmacm's. RdmaCmLibrary mirrors these signatures. A call that
 * can fail returns a negative errno.
 */
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <string.h>

#include "connections.h"
#include "verbs.h"

enum { BACKLOG = 1024, RESOLVE_MILLISECONDS = 5000 };

/* Java's side of a socket address: the port, then an IPv6 or IPv4-mapped address. */
static struct sockaddr_storage socket_address(const uint8_t ip[16], int port) {
  struct sockaddr_storage storage = {0};
  struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
  struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
  memcpy(&six.sin6_addr, ip, 16);
  memcpy(&four.sin_addr, ip + 12, 4);
  if (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) {
    memcpy(&storage, &four, sizeof four);
  } else {
    memcpy(&storage, &six, sizeof six);
  }
  return storage;
}

/*
 * Writes the traffic class, service level and partition key of the path to ourselves, if there is one.
 * On RoCE the level follows from the class. A negative class asks for the host's default.
 */
void slipstream_find_own_path(const uint8_t ip[16], int traffic_class, int32_t out[3]) {
  struct sockaddr_storage storage = socket_address(ip, 0);
  struct sockaddr *own = (struct sockaddr *)&storage;
  struct rdma_cm_id *id;
  if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP)) return; /* with no channel, its calls wait */
  uint8_t tos = traffic_class;
  if (traffic_class >= 0) rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof tos);
  if (!rdma_resolve_addr(id, own, own, RESOLVE_MILLISECONDS) &&
      !rdma_resolve_route(id, RESOLVE_MILLISECONDS) && id->route.num_paths > 0) {
    out[0] = id->route.path_rec->traffic_class;
    out[1] = id->route.path_rec->sl;
    out[2] = ntohs(id->route.path_rec->pkey);
  }
  rdma_destroy_id(id);
}

/* Ends a connection too, and tells the peer. */
void slipstream_destroy(struct rdma_cm_id *id) { rdma_destroy_id(id); }

void slipstream_stop_listening(struct rdma_cm_id *listener) {
  struct rdma_event_channel *channel = listener->channel;
  rdma_destroy_id(listener);
  rdma_destroy_event_channel(channel);
}

static int listen_on(struct rdma_cm_id *id, const uint8_t ip[16], const char *device, int port) {
  struct sockaddr_storage address = socket_address(ip, 0);
  if (rdma_bind_addr(id, (struct sockaddr *)&address)) return last_error();
  if (!id->verbs || strcmp(id->verbs->device->name, device) || id->port_num != port) return -ENODEV;
  return rdma_listen(id, BACKLOG) ? last_error() : never_block(id->channel->fd);
}

/* Fails unless the address is on that port. Writes the handle, its descriptor and its TCP port. */
int slipstream_listen(const uint8_t ip[16], const char *device, int port, uint64_t out[3]) {
  struct rdma_event_channel *channel = rdma_create_event_channel();
  if (!channel) return last_error();
  struct rdma_cm_id *id;
  if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP)) {
    int status = last_error();
    rdma_destroy_event_channel(channel);
    return status;
  }
  int status = listen_on(id, ip, device, port);
  if (status) {
    slipstream_stop_listening(id);
    return status;
  }
  out[0] = (uintptr_t)id;
  out[1] = channel->fd;
  out[2] = ntohs(rdma_get_src_port(id));
  return 0;
}

static enum event_kind kind_of(enum rdma_cm_event_type type) {
  switch (type) {
    case RDMA_CM_EVENT_CONNECT_REQUEST: return EVENT_REQUEST;
    case RDMA_CM_EVENT_ADDR_RESOLVED: return EVENT_ADDRESS;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: return EVENT_ROUTE;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
    case RDMA_CM_EVENT_ESTABLISHED: return EVENT_CONNECTED;
    case RDMA_CM_EVENT_ADDR_CHANGE:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT: return EVENT_NONE;
    default: return EVENT_ENDED;
  }
}

int slipstream_next_event(struct rdma_cm_id *listener, struct event *out) {
  struct rdma_cm_event *event;
  if (rdma_get_cm_event(listener->channel, &event)) return last_error();
  *out = (struct event){.request = (uintptr_t)event->id,
                        .endpoint = (uintptr_t)event->id->context,
                        .kind = kind_of(event->event)};
  if (out->kind == EVENT_REQUEST && event->param.conn.private_data_len >= TICKET_BYTES) {
    /* The private data is freed when the event is acknowledged. */
    memcpy(out->ticket, event->param.conn.private_data, TICKET_BYTES);
  }
  snprintf(out->cause, sizeof out->cause, "%s, status %d", rdma_event_str(event->event), event->status);
  rdma_ack_cm_event(event); /* at once, for destroying the id waits for this */
  return 0;
}

/* The caller's steps are resolve_address, resolve_route, call and establish, each after its event. */
int slipstream_resolve_address(struct rdma_cm_id *listener, int endpoint, const uint8_t own_ip[16],
                               const uint8_t peer_ip[16], int peer_port, struct rdma_cm_id **out) {
  struct sockaddr_storage own = socket_address(own_ip, 0), peer = socket_address(peer_ip, peer_port);
  if (rdma_create_id(listener->channel, out, (void *)(uintptr_t)endpoint, RDMA_PS_TCP)) {
    return last_error();
  }
  if (!rdma_resolve_addr(*out, (struct sockaddr *)&own, (struct sockaddr *)&peer, RESOLVE_MILLISECONDS)) {
    return 0;
  }
  int status = last_error();
  rdma_destroy_id(*out);
  return status;
}

int slipstream_resolve_route(struct rdma_cm_id *id) {
  return status_of(rdma_resolve_route(id, RESOLVE_MILLISECONDS));
}

static struct rdma_conn_param terms(struct endpoint *endpoint, int initiator_reads, int responder_reads) {
  return (struct rdma_conn_param){.responder_resources = responder_reads,
                                  .initiator_depth = initiator_reads,
                                  .retry_count = RETRY_COUNT,
                                  .rnr_retry_count = RNR_RETRY_FOREVER,
                                  .qp_num = endpoint->qp->qp_num};
}

int slipstream_call(struct rdma_cm_id *id, struct endpoint *endpoint, int initiator_reads,
                    int responder_reads, const uint8_t ticket[TICKET_BYTES]) {
  struct rdma_conn_param request = terms(endpoint, initiator_reads, responder_reads);
  request.private_data = ticket;
  request.private_data_len = TICKET_BYTES;
  return status_of(rdma_connect(id, &request));
}

/* Takes the route from rdma_cm, and the rights, marks and timers that a manual connection has. */
static int bring_up(struct rdma_cm_id *id, struct endpoint *endpoint, int initiator_reads,
                    int responder_reads) {
  static const enum ibv_qp_state states[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
  for (size_t i = 0; i < sizeof states / sizeof *states; i++) {
    struct ibv_qp_attr attributes = {.qp_state = states[i]};
    int mask;
    if (rdma_init_qp_attr(id, &attributes, &mask)) return last_error();
    attributes.qp_access_flags = endpoint->rights;
    attributes.pkey_index = endpoint->path.partition_index;
    if (!endpoint->path.routes_choose_level) attributes.ah_attr.sl = endpoint->path.service_level;
    attributes.ah_attr.grh.traffic_class = endpoint->path.traffic_class;
    attributes.max_rd_atomic = initiator_reads;
    attributes.max_dest_rd_atomic = responder_reads;
    attributes.min_rnr_timer = RNR_TIMER;
    attributes.timeout = ACK_TIMEOUT;
    int status = status_of(ibv_modify_qp(endpoint->qp, &attributes, mask));
    if (status) return status;
  }
  return 0;
}

int slipstream_establish(struct rdma_cm_id *id, struct endpoint *endpoint, int initiator_reads,
                         int responder_reads) {
  int status = bring_up(id, endpoint, initiator_reads, responder_reads);
  return status ? status : status_of(rdma_establish(id));
}

/* The listener's one step. The request is the endpoint's id from now on, also if this fails. */
int slipstream_accept(struct rdma_cm_id *request, struct endpoint *endpoint, int initiator_reads,
                      int responder_reads) {
  request->context = endpoint->qp->qp_context;
  struct rdma_conn_param reply = terms(endpoint, initiator_reads, responder_reads);
  int status = bring_up(request, endpoint, initiator_reads, responder_reads);
  return status ? status : status_of(rdma_accept(request, &reply));
}

void slipstream_reject(struct rdma_cm_id *request) {
  rdma_reject(request, NULL, 0);
  rdma_destroy_id(request);
}
