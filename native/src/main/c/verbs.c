/*
 * Flat calls over rdma-core, whose fast path is inline and so out of JNA's reach. Policy and all
 * locking are in Java (dev.slipstream.rdma.verbs), where VerbsLibrary mirrors these signatures.
 * A call that can fail returns a negative errno.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "queues.h"
#include "verbs.h"

enum { NAME_BYTES = 64, HOP_LIMIT = 64, MAX_CHAIN = 32, FULL_MEMBER = 0x8000 };

/* One GID of an active port. VerbsPort reads this layout. */
struct port {
  char device[NAME_BYTES];
  uint8_t gid[16];
  int32_t number, gid_index, gid_type, lid, mtu, max_message;
  int32_t initiator_reads, responder_reads, max_depth, max_pieces, atomics, padding;
};
_Static_assert(sizeof(struct port) == 128, "VerbsPort.BYTES");

struct device {
  struct ibv_context *context;
  struct ibv_pd *domain;
  struct ibv_comp_channel *channel;
};

static int least(int a, int b) { return a < b ? a : b; }

static int list_device(struct ibv_context *context, struct port *ports, int capacity) {
  struct ibv_device_attr device;
  int count = 0;
  if (ibv_query_device(context, &device)) return 0;
  for (int number = 1; number <= device.phys_port_cnt; number++) {
    struct ibv_port_attr port;
    if (ibv_query_port(context, number, &port) || port.state != IBV_PORT_ACTIVE) continue;
    for (int index = 0; index < port.gid_tbl_len && count < capacity; index++) {
      struct ibv_gid_entry entry;
      if (ibv_query_gid_ex(context, number, index, &entry, 0)) continue; /* tables have holes */
      struct port *found = &ports[count++];
      *found = (struct port){
          .number = number,
          .gid_index = index,
          .gid_type = entry.gid_type,
          .lid = port.lid,
          .mtu = port.active_mtu,
          .max_message = port.max_msg_sz > INT32_MAX ? INT32_MAX : port.max_msg_sz,
          .initiator_reads = device.max_qp_init_rd_atom,
          .responder_reads = device.max_qp_rd_atom,
          .max_depth = least(device.max_qp_wr, device.max_cqe / 2),
          .max_pieces = least(device.max_sge, device.max_sge_rd ? device.max_sge_rd : 1),
          .atomics = device.atomic_cap != IBV_ATOMIC_NONE,
      };
      memcpy(found->device, context->device->name, NAME_BYTES - 1);
      memcpy(found->gid, entry.gid.raw, sizeof found->gid);
    }
  }
  return count;
}

/* Returns how many ports it wrote. iWARP is left out: peers could write where its reads land. */
int slipstream_list_ports(struct port *ports, int capacity) {
  /* Executors fork, and this must come before the first device is opened. */
  if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) {
    int status = status_of(ibv_fork_init());
    if (status) return status;
  }
  struct ibv_device **devices = ibv_get_device_list(NULL);
  if (!devices) return errno == ENOSYS ? 0 : last_error();
  int count = 0, refusal = 0;
  for (struct ibv_device **device = devices; *device; device++) {
    if ((*device)->transport_type != IBV_TRANSPORT_IB) continue;
    struct ibv_context *context = ibv_open_device(*device);
    if (!context) {
      refusal = last_error();
      continue;
    }
    count += list_device(context, ports + count, capacity - count);
    ibv_close_device(context);
  }
  ibv_free_device_list(devices);
  return count ? count : refusal;
}

void slipstream_close_device(struct device *device) {
  if (device->channel) ibv_destroy_comp_channel(device->channel);
  if (device->domain) ibv_dealloc_pd(device->domain);
  if (device->context) ibv_close_device(device->context);
  free(device);
}

static int open_named(struct device *device, const char *name) {
  struct ibv_device **all = ibv_get_device_list(NULL), **found = all;
  if (!all) return last_error();
  while (*found && strcmp(ibv_get_device_name(*found), name)) found++;
  device->context = *found ? ibv_open_device(*found) : NULL;
  int status = device->context ? 0 : *found ? last_error() : -ENODEV;
  ibv_free_device_list(all);
  if (status) return status;
  if (!(device->domain = ibv_alloc_pd(device->context))) return last_error();
  if (!(device->channel = ibv_create_comp_channel(device->context))) return last_error();
  status = never_block(device->channel->fd);
  return status ? status : never_block(device->context->async_fd);
}

/* Writes the handle, and the descriptors that announce completions and faults. */
int slipstream_open_device(const char *name, uint64_t out[3]) {
  struct device *device = calloc(1, sizeof *device);
  if (!device) return -ENOMEM;
  int status = open_named(device, name);
  if (status) {
    slipstream_close_device(device);
    return status;
  }
  out[0] = (uintptr_t)device;
  out[1] = device->channel->fd;
  out[2] = device->context->async_fd;
  return 0;
}

/* A GID moves in its table when its address is taken off the interface and put back. */
int slipstream_find_gid(struct device *device, int port, const uint8_t gid[16], int type, int last) {
  struct ibv_port_attr attributes;
  int status = status_of(ibv_query_port(device->context, port, &attributes));
  if (status) return status;
  for (int step = 0; step < attributes.gid_tbl_len; step++) {
    int index = (last + step) % attributes.gid_tbl_len;
    struct ibv_gid_entry entry;
    if (ibv_query_gid_ex(device->context, port, index, &entry, 0)) continue;
    if ((int)entry.gid_type == type && !memcmp(entry.gid.raw, gid, 16)) return index;
  }
  return -EADDRNOTAVAIL;
}

/* Returns the index of a partition, and writes its key. A negative key asks for the table's first. */
int slipstream_find_partition(struct device *device, int port, int wanted, int *key) {
  int found = -ENOENT;
  __be16 entry;
  for (int index = 0; !ibv_query_pkey(device->context, port, index, &entry); index++) {
    int candidate = ntohs(entry);
    if (wanted >= 0 && (candidate ^ wanted) & ~FULL_MEMBER) continue;
    found = index;
    *key = candidate;
    if (wanted < 0 || candidate & FULL_MEMBER) break; /* limited members cannot reach each other */
  }
  return found;
}

/* Returns the id of an endpoint whose armed queue got a completion. */
int slipstream_next_completed(struct device *device) {
  struct ibv_cq *cq;
  void *id;
  if (ibv_get_cq_event(device->channel, &cq, &id)) return last_error();
  ibv_ack_cq_events(cq, 1); /* at once, for destroying the queue waits for this */
  return (int)(uintptr_t)id;
}

/* Returns the id of an endpoint that broke, or 0 for other events; -EIO if the whole device did. */
int slipstream_next_fault(struct device *device, char cause[CAUSE_BYTES]) {
  struct ibv_async_event event;
  if (ibv_get_async_event(device->context, &event)) return last_error();
  int result = 0;
  switch (event.event_type) {
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR: result = (int)(uintptr_t)event.element.qp->qp_context; break;
    case IBV_EVENT_CQ_ERR: result = (int)(uintptr_t)event.element.cq->cq_context; break;
    case IBV_EVENT_DEVICE_FATAL: result = -EIO; break;
    default: break;
  }
  snprintf(cause, CAUSE_BYTES, "%s", ibv_event_type_str(event.event_type));
  ibv_ack_async_event(&event);
  return result;
}

static unsigned remote_rights(int writes, int atomics) {
  return IBV_ACCESS_REMOTE_READ | (writes ? IBV_ACCESS_REMOTE_WRITE : 0) |
         (writes && atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

/* Writes the handle, the local key and the remote key. */
int slipstream_register(struct device *device, void *address, uint64_t length, int access,
                        int atomics, uint64_t out[3]) {
  unsigned rights = access == ACCESS_REMOTE_READ ? 0 : IBV_ACCESS_LOCAL_WRITE;
  if (access != ACCESS_LOCAL_WRITE) rights |= remote_rights(access == ACCESS_REMOTE_WRITE, atomics);
  struct ibv_mr *region = ibv_reg_mr(device->domain, address, length, rights);
  if (!region) return last_error();
  out[0] = (uintptr_t)region;
  out[1] = region->lkey;
  out[2] = region->rkey;
  return 0;
}

void slipstream_deregister(struct ibv_mr *region) { ibv_dereg_mr(region); }

/* VerbsChannel writes these fields, in this order. */
struct shape {
  int32_t id, port, send_depth, receive_depth, pieces, inline_bytes, writes, atomics;
  struct path path;
};

/* Once this returns, the device no longer touches the buffers of the endpoint's requests. */
void slipstream_destroy_endpoint(struct endpoint *endpoint) {
  if (endpoint->qp) ibv_destroy_qp(endpoint->qp);
  if (endpoint->cq) ibv_destroy_cq(endpoint->cq);
  free(endpoint);
}

static int initialize(struct endpoint *endpoint, struct device *device, const struct shape *shape) {
  void *id = (void *)(uintptr_t)shape->id;
  int receives = shape->receive_depth ? shape->receive_depth : 1;
  /* As deep as both queues: an error flushes every request, signalled or not. */
  endpoint->cq = ibv_create_cq(device->context, shape->send_depth + receives, id, device->channel,
                               shape->id % device->context->num_comp_vectors);
  if (!endpoint->cq) return last_error();
  struct ibv_qp_init_attr attributes = {
      .qp_context = id,
      .send_cq = endpoint->cq,
      .recv_cq = endpoint->cq,
      .cap = {.max_send_wr = shape->send_depth,
              .max_recv_wr = receives,
              .max_send_sge = shape->pieces,
              .max_recv_sge = shape->pieces,
              .max_inline_data = shape->inline_bytes},
      .qp_type = IBV_QPT_RC,
  };
  if (!(endpoint->qp = ibv_create_qp(device->domain, &attributes))) return last_error();
  endpoint->rights = remote_rights(shape->writes, shape->atomics);
  endpoint->path = shape->path;
  struct ibv_qp_attr initial = {.qp_state = IBV_QPS_INIT,
                                .pkey_index = shape->path.partition_index,
                                .port_num = shape->port,
                                .qp_access_flags = endpoint->rights};
  return status_of(ibv_modify_qp(
      endpoint->qp, &initial, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
}

/* Writes the handle and the queue pair's number. */
int slipstream_create_endpoint(struct device *device, const struct shape *shape, uint64_t out[2]) {
  struct endpoint *endpoint = calloc(1, sizeof *endpoint);
  if (!endpoint) return -ENOMEM;
  int status = initialize(endpoint, device, shape);
  if (status) {
    slipstream_destroy_endpoint(endpoint);
    return status;
  }
  out[0] = (uintptr_t)endpoint;
  out[1] = endpoint->qp->qp_num;
  return 0;
}

/* VerbsChannel writes these fields, in this order. */
struct route {
  int32_t port, gid_index, global, mtu, initiator_reads, responder_reads, sequence;
  int32_t peer_lid, peer_queue_pair, peer_sequence;
};

int slipstream_connect(struct endpoint *endpoint, const struct route *route,
                       const uint8_t peer_gid[16]) {
  struct ibv_qp_attr receive = {
      .qp_state = IBV_QPS_RTR,
      .path_mtu = route->mtu,
      .dest_qp_num = route->peer_queue_pair,
      .rq_psn = route->peer_sequence,
      .max_dest_rd_atomic = route->responder_reads,
      .min_rnr_timer = RNR_TIMER,
      .ah_attr = {.dlid = route->peer_lid,
                  .sl = endpoint->path.service_level,
                  .port_num = route->port,
                  .is_global = route->global,
                  .grh = {.sgid_index = route->gid_index,
                          .hop_limit = HOP_LIMIT,
                          .traffic_class = endpoint->path.traffic_class}},
  };
  memcpy(receive.ah_attr.grh.dgid.raw, peer_gid, 16);
  int status = status_of(ibv_modify_qp(endpoint->qp, &receive,
                                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                                           IBV_QP_MIN_RNR_TIMER));
  if (status) return status;
  struct ibv_qp_attr send = {
      .qp_state = IBV_QPS_RTS,
      .timeout = ACK_TIMEOUT,
      .retry_cnt = RETRY_COUNT,
      .rnr_retry = RNR_RETRY_FOREVER,
      .sq_psn = route->sequence,
      .max_rd_atomic = route->initiator_reads,
  };
  return status_of(ibv_modify_qp(endpoint->qp, &send,
                                 IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                     IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

/* As the device has it, which may overrule what it was asked for. */
int slipstream_traffic_class(struct endpoint *endpoint) {
  struct ibv_qp_attr attributes;
  struct ibv_qp_init_attr initial;
  int status = status_of(ibv_query_qp(endpoint->qp, &attributes, IBV_QP_AV, &initial));
  return status ? status : attributes.ah_attr.grh.traffic_class;
}

static int gather(const struct request *request, struct ibv_sge *list) {
  if (request->flags & FLAG_INLINE) {
    list[0] = (struct ibv_sge){(uintptr_t)request->pieces, request->length, 0};
    return 1;
  }
  for (uint32_t i = 0; i < request->count; i++) {
    const struct piece *piece = &request->pieces[i];
    list[i] = (struct ibv_sge){piece->address, piece->length, piece->key};
  }
  return request->count;
}

static void translate(const struct request *request, struct ibv_sge *list, struct ibv_send_wr *out) {
  int immediate = request->flags & FLAG_IMMEDIATE;
  *out = (struct ibv_send_wr){
      .wr_id = request->id,
      .sg_list = list,
      .num_sge = gather(request, list),
      .send_flags = (request->flags & FLAG_SIGNALLED ? IBV_SEND_SIGNALED : 0) |
                    (request->flags & FLAG_FENCED ? IBV_SEND_FENCE : 0) |
                    (request->flags & FLAG_INLINE ? IBV_SEND_INLINE : 0),
      .imm_data = htonl(request->immediate),
      .wr.rdma = {.remote_addr = request->remote_address, .rkey = request->remote_key},
  };
  switch (request->operation) {
    case OP_READ: out->opcode = IBV_WR_RDMA_READ; break;
    case OP_WRITE: out->opcode = immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE; break;
    case OP_SEND: out->opcode = immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND; break;
    default: {
      int adds = request->operation == OP_FETCH_AND_ADD;
      out->opcode = adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP;
      out->wr.atomic.remote_addr = request->remote_address;
      out->wr.atomic.rkey = request->remote_key;
      out->wr.atomic.compare_add = adds ? request->operand : request->expected;
      out->wr.atomic.swap = adds ? 0 : request->operand;
    }
  }
}

/* Posts requests of one queue, those of the send queue with one doorbell. Returns how many. */
int slipstream_post(struct endpoint *endpoint, const struct request *first, int stride, int count) {
  struct ibv_sge lists[MAX_CHAIN][MAX_PIECES];
  int status;
  if (first->operation == OP_RECEIVE) {
    struct ibv_recv_wr *refused;
    struct ibv_recv_wr receive = {
        .wr_id = first->id, .sg_list = lists[0], .num_sge = gather(first, lists[0])};
    count = 1;
    status = ibv_post_recv(endpoint->qp, &receive, &refused);
  } else {
    struct ibv_send_wr chain[MAX_CHAIN], *refused;
    count = least(count, MAX_CHAIN);
    for (int i = 0; i < count; i++) {
      translate(request_at(first, stride, i), lists[i], &chain[i]);
      if (i) chain[i - 1].next = &chain[i];
    }
    status = ibv_post_send(endpoint->qp, chain, &refused);
  }
  return status ? status_of(status) : count;
}

static enum status status_from(enum ibv_wc_status status) {
  switch (status) {
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_INV_REQ_ERR: return STATUS_REFUSED;
    case IBV_WC_LOC_LEN_ERR: return STATUS_TOO_LONG;
    case IBV_WC_RETRY_EXC_ERR: return STATUS_UNREACHABLE;
    case IBV_WC_WR_FLUSH_ERR: return STATUS_FLUSHED;
    default: return STATUS_FAILED;
  }
}

/* Returns how many completions it wrote. Those after a failure say nothing new, and are dropped. */
int slipstream_poll(struct endpoint *endpoint, struct completion_batch *out) {
  struct ibv_wc all[MAX_COMPLETIONS];
  int count = ibv_poll_cq(endpoint->cq, MAX_COMPLETIONS, all);
  for (int i = 0; i < count; i++) {
    struct completion *completion = &out->completions[i];
    *completion = (struct completion){.id = all[i].wr_id};
    if (all[i].status != IBV_WC_SUCCESS) { /* then only the id and the status are valid */
      completion->status = status_from(all[i].status);
      snprintf(out->cause, CAUSE_BYTES, "%s", ibv_wc_status_str(all[i].status));
      return i + 1;
    }
    completion->length = all[i].byte_len;
    if (!(all[i].opcode & IBV_WC_RECV) || !(all[i].wc_flags & IBV_WC_WITH_IMM)) continue;
    completion->immediate = ntohl(all[i].imm_data);
    completion->flags = FLAG_IMMEDIATE | (all[i].opcode == IBV_WC_RECV ? 0 : FLAG_REMOTE_WRITE);
  }
  return count < 0 ? -EIO : count;
}

/* Asks for one event, at the next completion. Those that are already there raise none. */
int slipstream_arm(struct endpoint *endpoint) { return status_of(ibv_req_notify_cq(endpoint->cq, 0)); }
