/* Requests and completions on libfabric. Each request completes, for EFA cannot leave any out. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "fabric.h"

/* What the messages of every operation have in common. */
struct parts {
  struct iovec *list;
  void **keys;
  size_t count;
  fi_addr_t peer;
  void *context;
  uint64_t flags;
};

static ssize_t post_message(struct endpoint *endpoint, const struct request *request,
                            const struct parts *parts, uint64_t tag) {
  int receives = request->operation == OP_RECEIVE;
  fi_addr_t peer = receives ? FI_ADDR_UNSPEC : parts->peer;
  if (endpoint->peers) {
    struct fi_msg_tagged message = {parts->list, parts->keys,    parts->count,      peer, tag,
                                    0,           parts->context, request->immediate};
    return (receives ? fi_trecvmsg : fi_tsendmsg)(endpoint->ep, &message, parts->flags);
  }
  struct fi_msg message = {parts->list, parts->keys, parts->count, peer, parts->context, request->immediate};
  return (receives ? fi_recvmsg : fi_sendmsg)(endpoint->ep, &message, parts->flags);
}

static ssize_t post_transfer(struct fid_ep *ep, const struct request *request, const struct parts *parts) {
  struct fi_rma_iov remote = {request->remote_address, request->length, request->remote_key};
  struct fi_msg_rma message = {parts->list, parts->keys, parts->count,   parts->peer,
                               &remote,     1,           parts->context, request->immediate};
  return request->operation == OP_READ ? fi_readmsg(ep, &message, parts->flags)
                                       : fi_writemsg(ep, &message, parts->flags | FI_DELIVERY_COMPLETE);
}

/* The operands lie in no region. FI_INJECT would be the cure, but RxM then reports no completion. */
static ssize_t post_atomic(struct fid_ep *ep, const struct request *request, const struct parts *parts) {
  int adds = request->operation == OP_FETCH_AND_ADD;
  struct fi_ioc operand = {(void *)&request->operand, 1}, expected = {(void *)&request->expected, 1};
  struct fi_ioc result = {parts->list[0].iov_base, 1};
  struct fi_rma_ioc remote = {request->remote_address, 1, request->remote_key};
  void *no_key = NULL;
  struct fi_msg_atomic message = {.msg_iov = &operand,
                                  .desc = &no_key,
                                  .iov_count = 1,
                                  .addr = parts->peer,
                                  .rma_iov = &remote,
                                  .rma_iov_count = 1,
                                  .datatype = FI_UINT64,
                                  .op = adds ? FI_SUM : FI_CSWAP,
                                  .context = parts->context};
  uint64_t flags = parts->flags;
  return adds ? fi_fetch_atomicmsg(ep, &message, &result, parts->keys, 1, flags)
              : fi_compare_atomicmsg(ep, &message, &expected, &no_key, 1, &result, parts->keys, 1, flags);
}

static ssize_t post_one(struct endpoint *endpoint, const struct request *request, fi_addr_t peer, uint64_t tag) {
  struct iovec list[MAX_PIECES] = {{(void *)request->pieces, request->length}};
  void *keys[MAX_PIECES] = {0};
  for (uint32_t i = 0; i < request->count; i++) {
    list[i] = (struct iovec){(void *)request->pieces[i].address, request->pieces[i].length};
    keys[i] = (void *)request->pieces[i].key;
  }
  int copies = request->flags & FLAG_INLINE;
  struct parts parts = {
      .list = list,
      .keys = request->count ? keys : NULL,
      .count = copies ? 1 : request->count,
      .peer = peer,
      .context = (void *)request->id,
      .flags = FI_COMPLETION | (copies ? FI_INJECT : 0) |
               (request->flags & FLAG_IMMEDIATE ? FI_REMOTE_CQ_DATA : 0),
  };
  switch (request->operation) {
    case OP_SEND:
    case OP_RECEIVE: return post_message(endpoint, request, &parts, tag);
    case OP_READ:
    case OP_WRITE: return post_transfer(endpoint->ep, request, &parts);
    default: return post_atomic(endpoint->ep, request, &parts);
  }
}

/*
 * Returns how many requests the provider took; the others must be offered again. A datagram message
 * goes only into a receive with its tag.
 */
int slipstream_post(struct endpoint *endpoint, const struct request *first, int stride, int count,
                    fi_addr_t peer, uint64_t tag) {
  if (!endpoint->ep) return 0;
  for (int i = 0; i < count; i++) {
    ssize_t status = post_one(endpoint, request_at(first, stride, i), peer, tag);
    if (status) return i || status == -FI_EAGAIN ? i : status;
  }
  return count;
}

/* The request still completes, as cancelled unless it was already under way. */
void slipstream_cancel(struct endpoint *endpoint, uint64_t id) { fi_cancel(&endpoint->ep->fid, (void *)id); }

static enum status status_from(int error) {
  switch (error) {
    case FI_EACCES:
    case FI_ENOKEY:
    case FI_EKEYREJECTED: return STATUS_REFUSED;
    case FI_ETRUNC:
    case FI_EMSGSIZE: return STATUS_TOO_LONG;
    case FI_ETIMEDOUT:
    case FI_ENOTCONN:
    case FI_ECONNRESET:
    case FI_ECONNREFUSED:
    case FI_EHOSTUNREACH: return STATUS_UNREACHABLE;
    case FI_ECANCELED: return STATUS_FLUSHED;
    default: return STATUS_FAILED;
  }
}

static int read_failure(struct endpoint *endpoint, struct completion_batch *out) {
  struct fi_cq_err_entry failure = {0};
  ssize_t count = fi_cq_readerr(endpoint->cq, &failure, 0);
  if (count < 1) return count == -FI_EAGAIN ? 0 : count;
  int error = abs(failure.err);
  out->completions[0] = (struct completion){.id = (uintptr_t)failure.op_context, .status = status_from(error)};
  /* A card's own status hides behind FI_EIO. With other errors it can be a stale errno. */
  char buffer[CAUSE_BYTES];
  const char *cause = error == FI_EIO && failure.prov_errno
                          ? fi_cq_strerror(endpoint->cq, failure.prov_errno, NULL, buffer, sizeof buffer)
                          : NULL;
  if (error == FI_ECANCELED) cause = "the connection broke, or the peer refused a request";
  snprintf(out->cause, CAUSE_BYTES, "%s", cause ? cause : fi_strerror(error));
  return 1;
}

/* These belong to no request. One that they concern runs into its timeout. */
static void drop_faults(struct fid_eq *faults) {
  uint32_t type;
  struct fi_eq_entry event;
  struct fi_eq_err_entry fault = {0};
  if (fi_eq_read(faults, &type, &event, sizeof event, 0) == -FI_EAVAIL) fi_eq_readerr(faults, &fault, 0);
}

/* Makes progress, also on what peers have asked for. Returns how many completions it wrote. */
int slipstream_poll(struct endpoint *endpoint, struct completion_batch *out) {
  if (endpoint->faults) drop_faults(endpoint->faults);
  struct fi_cq_data_entry all[MAX_COMPLETIONS];
  ssize_t count = fi_cq_read(endpoint->cq, all, MAX_COMPLETIONS);
  if (count == -FI_EAVAIL) return read_failure(endpoint, out);
  const struct fi_info *info = endpoint->device->info;
  int writes_use_receives = (info->mode | info->rx_attr->mode) & FI_RX_CQ_DATA ? 1 : 0;
  for (ssize_t i = 0; i < count; i++) {
    int written = all[i].flags & FI_REMOTE_WRITE ? 1 : 0;
    out->completions[i] = (struct completion){
        .id = written && !writes_use_receives ? 0 : (uintptr_t)all[i].op_context,
        .flags = (all[i].flags & FI_REMOTE_CQ_DATA ? FLAG_IMMEDIATE : 0) | (written ? FLAG_REMOTE_WRITE : 0),
        .immediate = all[i].data,
        .length = all[i].len,
    };
  }
  return count == -FI_EAGAIN ? 0 : count;
}

/* Returns 1 if the descriptor will announce what comes next, and 0 if there is more to poll. */
int slipstream_arm(struct endpoint *endpoint) {
  struct fid *cq = &endpoint->cq->fid;
  int status = fi_trywait(endpoint->device->fabric, &cq, 1);
  return status == -FI_EAGAIN ? 0 : status ? status : 1;
}
