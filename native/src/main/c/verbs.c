/*
 * Flat calls over rdma-core, whose fast path is inline and so out of JNA's reach. Policy and all
 * locking are in Java (dev.slipstream.rdma.verbs), where VerbsLibrary mirrors these signatures.
 * A call that can fail returns a negative errno.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
  NAME_BYTES = 64,
  MAX_POLL = 16,
  ACK_TIMEOUT = 16, /* 4.096 us * 2^16: about 270 ms for each of RETRY_COUNT tries */
  RETRY_COUNT = 7,
  RNR_TIMER = 12,
  HOP_LIMIT = 64,
};

/* One GID of an active port. VerbsPort reads this layout. */
struct port {
  char device[NAME_BYTES];
  uint8_t gid[16];
  int32_t number, gid_index, gid_type, lid, mtu, max_message;
  int32_t initiator_reads, responder_reads, max_depth, padding;
};
_Static_assert(sizeof(struct port) == 120, "VerbsPort.BYTES");

/* One RDMA read. VerbsEndpoint writes this layout. */
struct read {
  uint64_t local, remote;
  uint32_t local_key, remote_key, length, fenced;
};
_Static_assert(sizeof(struct read) == 32, "VerbsEndpoint.READ_BYTES");

struct endpoint {
  struct ibv_cq *cq;
  struct ibv_qp *qp;
  struct ibv_send_wr *requests;
  struct ibv_sge *targets;
  int depth;
};

static int last_error(void) { return errno ? -errno : -EIO; }

/* rdma-core's calls report an error as errno or as -1, depending on the call and the provider. */
static int status_of(int result) { return result > 0 ? -result : result < 0 ? last_error() : 0; }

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
          .max_depth = device.max_qp_wr,
      };
      memcpy(found->device, context->device->name, NAME_BYTES - 1);
      memcpy(found->gid, entry.gid.raw, sizeof found->gid);
    }
  }
  return count;
}

/* Returns how many ports it wrote. iWARP devices are left out: they connect only by rdma_cm. */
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

/* The handle of an open device is its protection domain. */
int slipstream_open_device(const char *name, struct ibv_pd **out) {
  struct ibv_device **devices = ibv_get_device_list(NULL);
  if (!devices) return last_error();
  int status = -ENODEV;
  for (struct ibv_device **device = devices; *device; device++) {
    if (strcmp(ibv_get_device_name(*device), name)) continue;
    struct ibv_context *context = ibv_open_device(*device);
    *out = context ? ibv_alloc_pd(context) : NULL;
    status = *out ? 0 : last_error();
    if (context && status) ibv_close_device(context);
    break;
  }
  ibv_free_device_list(devices);
  return status;
}

void slipstream_close_device(struct ibv_pd *domain) {
  struct ibv_context *context = domain->context;
  ibv_dealloc_pd(domain);
  ibv_close_device(context);
}

/* Writes the handle, the local key and the remote key. No region is ever remotely writable. */
int slipstream_register(struct ibv_pd *domain, void *address, uint64_t length, int remote_read,
                        uint64_t out[3]) {
  unsigned access = remote_read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_LOCAL_WRITE;
  struct ibv_mr *region = ibv_reg_mr(domain, address, length, access);
  if (!region) return last_error();
  out[0] = (uintptr_t)region;
  out[1] = region->lkey;
  out[2] = region->rkey;
  return 0;
}

void slipstream_deregister(struct ibv_mr *region) { ibv_dereg_mr(region); }

/* Once this returns, the device no longer writes to the buffers of the endpoint's reads. */
void slipstream_destroy_endpoint(struct endpoint *endpoint) {
  if (endpoint->qp) ibv_destroy_qp(endpoint->qp);
  if (endpoint->cq) ibv_destroy_cq(endpoint->cq);
  free(endpoint->requests);
  free(endpoint->targets);
  free(endpoint);
}

static int initialize(struct endpoint *endpoint, struct ibv_pd *domain, int port) {
  endpoint->requests = calloc(endpoint->depth, sizeof *endpoint->requests);
  endpoint->targets = calloc(endpoint->depth, sizeof *endpoint->targets);
  if (!endpoint->requests || !endpoint->targets) return -ENOMEM;
  /* As deep as the send queue: an error flushes every request, signalled or not. */
  endpoint->cq = ibv_create_cq(domain->context, endpoint->depth + 1, NULL, NULL, 0);
  if (!endpoint->cq) return last_error();
  struct ibv_qp_init_attr shape = {
      .send_cq = endpoint->cq,
      .recv_cq = endpoint->cq,
      .cap = {.max_send_wr = endpoint->depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC,
  };
  endpoint->qp = ibv_create_qp(domain, &shape);
  if (!endpoint->qp) return last_error();
  struct ibv_qp_attr initial = {
      .qp_state = IBV_QPS_INIT, .port_num = port, .qp_access_flags = IBV_ACCESS_REMOTE_READ};
  return status_of(ibv_modify_qp(
      endpoint->qp, &initial, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
}

/* Writes the handle and the queue pair's number. */
int slipstream_create_endpoint(struct ibv_pd *domain, int port, int depth, uint64_t out[2]) {
  struct endpoint *endpoint = calloc(1, sizeof *endpoint);
  if (!endpoint) return -ENOMEM;
  endpoint->depth = depth;
  int status = initialize(endpoint, domain, port);
  if (status) {
    slipstream_destroy_endpoint(endpoint);
    return status;
  }
  out[0] = (uintptr_t)endpoint;
  out[1] = endpoint->qp->qp_num;
  return 0;
}

/* VerbsEndpoint.connect writes these fields, in this order. */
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
                  .port_num = route->port,
                  .is_global = route->global,
                  .grh = {.sgid_index = route->gid_index, .hop_limit = HOP_LIMIT}},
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
      .sq_psn = route->sequence,
      .max_rd_atomic = route->initiator_reads,
  };
  return status_of(ibv_modify_qp(endpoint->qp, &send,
                                 IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                     IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC));
}

/* Posts the reads with one doorbell. Only the last is signalled, and it reports `ticket`. */
int slipstream_post_reads(struct endpoint *endpoint, const struct read *reads, int count,
                          uint64_t ticket) {
  if (count < 1 || count > endpoint->depth) return -EINVAL;
  for (int i = 0; i < count; i++) {
    int last = i == count - 1;
    endpoint->targets[i] = (struct ibv_sge){reads[i].local, reads[i].length, reads[i].local_key};
    endpoint->requests[i] = (struct ibv_send_wr){
        .wr_id = ticket,
        .next = last ? NULL : &endpoint->requests[i + 1],
        .sg_list = &endpoint->targets[i],
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_READ,
        .send_flags = (last ? IBV_SEND_SIGNALED : 0) | (reads[i].fenced ? IBV_SEND_FENCE : 0),
        .wr.rdma = {.remote_addr = reads[i].remote, .rkey = reads[i].remote_key},
    };
  }
  struct ibv_send_wr *refused;
  return status_of(ibv_post_send(endpoint->qp, endpoint->requests, &refused));
}

/*
 * Reaps what has completed. Returns the newest ticket, 0 if there is none, or the negated
 * ibv_wc_status of the first failure.
 */
int64_t slipstream_poll(struct endpoint *endpoint) {
  struct ibv_wc completions[MAX_POLL];
  int count = ibv_poll_cq(endpoint->cq, MAX_POLL, completions);
  if (count < 0) return -(int64_t)IBV_WC_GENERAL_ERR;
  for (int i = 0; i < count; i++) {
    if (completions[i].status != IBV_WC_SUCCESS) return -(int64_t)completions[i].status;
  }
  return count ? (int64_t)completions[count - 1].wr_id : 0;
}

const char *slipstream_describe_status(int status) { return ibv_wc_status_str(status); }
