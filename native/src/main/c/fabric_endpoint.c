/* How libfabric's endpoints are made and find their peers. */
#include "connections.h"
#include "fabric.h"

/* Once this returns, the provider no longer touches the buffers of the endpoint's requests. */
void slipstream_destroy_endpoint(struct endpoint *endpoint) {
  CLOSE(endpoint->ep);
  CLOSE(endpoint->faults);
  CLOSE(endpoint->peers);
  CLOSE(endpoint->cq);
  free(endpoint);
}

static int open_queue(struct endpoint *endpoint, enum fi_wait_obj wait) {
  struct fi_cq_attr attributes = {.size = endpoint->send_depth + endpoint->receive_depth,
                                  .format = FI_CQ_FORMAT_DATA,
                                  .wait_obj = wait};
  struct fid_cq *cq;
  int status = fi_cq_open(endpoint->device->domain, &attributes, &cq, NULL);
  if (!status) endpoint->cq = cq;
  return status;
}

static int enable(struct endpoint *endpoint, struct fi_info *info, int id, struct fid *partner) {
  info->tx_attr->size = endpoint->send_depth;
  info->rx_attr->size = endpoint->receive_depth;
  struct fid_ep *ep;
  int status = fi_endpoint(endpoint->device->domain, info, &ep, (void *)(uintptr_t)id);
  if (status) return status;
  endpoint->ep = ep;
  status = fi_ep_bind(ep, partner, 0);
  if (!status && endpoint->faults) status = fi_ep_bind(ep, &endpoint->faults->fid, 0);
  if (!status) status = fi_ep_bind(ep, &endpoint->cq->fid, FI_TRANSMIT | FI_RECV);
  return status ? status : fi_enable(ep);
}

static int enable_datagrams(struct endpoint *endpoint) {
  struct fi_av_attr attributes = {.type = FI_AV_TABLE};
  struct fid_av *peers;
  int status = fi_av_open(endpoint->device->domain, &attributes, &peers, NULL);
  if (status) return status;
  endpoint->peers = peers;

  /* With no event queue, EFA aborts the process when a packet of its own fails, as to a dead peer. */
  struct fi_eq_attr unwatched = {.wait_obj = FI_WAIT_NONE};
  struct fid_eq *faults;
  if ((status = fi_eq_open(endpoint->device->fabric, &unwatched, &faults, NULL))) return status;
  endpoint->faults = faults;
  struct fi_info *info = fi_dupinfo(endpoint->device->info);
  status = info ? enable(endpoint, info, 0, &peers->fid) : -FI_ENOMEM;
  fi_freeinfo(info);
  return status;
}

static int within(int wanted, size_t most) { return wanted < 1 ? 1 : (size_t)wanted < most ? wanted : (int)most; }

/* Writes the handle, and the descriptor to wait on, or -1: not every provider has one. */
int slipstream_create_endpoint(struct device *device, int send_depth, int receive_depth, int waits,
                               int64_t out[2]) {
  struct endpoint *endpoint = calloc(1, sizeof *endpoint);
  if (!endpoint) return -FI_ENOMEM;
  endpoint->device = device;
  endpoint->send_depth = within(send_depth, device->info->tx_attr->size);
  endpoint->receive_depth = within(receive_depth, device->info->rx_attr->size);
  int descriptor = -1;
  int status = open_queue(endpoint, waits ? FI_WAIT_FD : FI_WAIT_NONE);
  if (waits && !status) {
    status = fi_control(&endpoint->cq->fid, FI_GETWAIT, &descriptor);
  } else if (waits && status == -FI_ENOSYS) {
    status = open_queue(endpoint, FI_WAIT_NONE);
  }
  if (!status && device->info->ep_attr->type == FI_EP_RDM) status = enable_datagrams(endpoint);
  if (status) {
    slipstream_destroy_endpoint(endpoint);
    return status;
  }
  out[0] = (uintptr_t)endpoint;
  out[1] = descriptor;
  return 0;
}

static int name_of(struct fid *object, uint8_t out[ADDRESS_BYTES]) {
  size_t length = ADDRESS_BYTES;
  int status = fi_getname(object, out, &length);
  return status ? status : (int)length;
}

/* Returns the length of a datagram endpoint's address. */
int slipstream_address(struct endpoint *endpoint, uint8_t out[ADDRESS_BYTES]) {
  return name_of(&endpoint->ep->fid, out);
}

int slipstream_add_peer(struct endpoint *endpoint, const uint8_t address[ADDRESS_BYTES], fi_addr_t *out) {
  int count = fi_av_insert(endpoint->peers, address, 1, out, 0, NULL);
  return count == 1 ? 0 : count < 0 ? count : -FI_EADDRNOTAVAIL;
}

void slipstream_remove_peer(struct endpoint *endpoint, fi_addr_t peer) {
  fi_av_remove(endpoint->peers, &peer, 1, 0);
}

/* Returns the length of the listener's address. Closing the device cleans up, also after a failure. */
int slipstream_listen(struct device *device, uint8_t address[ADDRESS_BYTES], int *descriptor) {
  struct fi_eq_attr attributes = {.wait_obj = FI_WAIT_FD};
  struct fid_eq *events;
  struct fid_pep *listener;
  int status = fi_eq_open(device->fabric, &attributes, &events, NULL);
  if (status) return status;
  device->events = events;
  if ((status = fi_control(&events->fid, FI_GETWAIT, descriptor))) return status;
  if ((status = fi_passive_ep(device->fabric, device->info, &listener, NULL))) return status;
  device->listener = listener;
  if ((status = fi_pep_bind(listener, &events->fid, 0))) return status;
  if ((status = fi_listen(listener))) return status;
  return name_of(&listener->fid, address);
}

static int read_failure(struct device *device, struct event *out) {
  struct fi_eq_err_entry failure = {0};
  ssize_t status = fi_eq_readerr(device->events, &failure, 0);
  if (status < 0) return status;
  out->kind = EVENT_ENDED;
  out->endpoint = failure.fid ? (uintptr_t)failure.fid->context : 0;
  snprintf(out->cause, sizeof out->cause, "%s", fi_strerror(abs(failure.err)));
  return 0;
}

/* -FI_EAGAIN says that it is safe to sleep. No endpoint may be destroyed during this call. */
int slipstream_next_event(struct device *device, struct event *out) {
  _Alignas(struct fi_eq_cm_entry) char buffer[sizeof(struct fi_eq_cm_entry) + 256];
  const struct fi_eq_cm_entry *entry = (const void *)buffer;
  uint32_t type;
  *out = (struct event){.kind = EVENT_NONE};
  ssize_t length = fi_eq_read(device->events, &type, buffer, sizeof buffer, 0);
  if (length == -FI_EAVAIL) return read_failure(device, out);
  if (length == -FI_EAGAIN) {
    struct fid *events = &device->events->fid;
    return fi_trywait(device->fabric, &events, 1) == -FI_EAGAIN ? 0 : -FI_EAGAIN;
  }
  if (length < 0) return length;
  if (type == FI_CONNREQ) {
    out->kind = EVENT_REQUEST;
    out->request = (uintptr_t)entry->info;
    if ((size_t)length >= sizeof *entry + TICKET_BYTES) memcpy(out->ticket, entry->data, TICKET_BYTES);
  } else if (type == FI_CONNECTED || type == FI_SHUTDOWN) {
    out->kind = type == FI_CONNECTED ? EVENT_CONNECTED : EVENT_ENDED;
    out->endpoint = (uintptr_t)entry->fid->context;
    snprintf(out->cause, sizeof out->cause, "the peer closed it, or is gone");
  }
  return 0;
}

int slipstream_call(struct endpoint *endpoint, int id, const uint8_t address[ADDRESS_BYTES],
                    int length, const uint8_t ticket[TICKET_BYTES]) {
  struct fi_info *info = fi_dupinfo(endpoint->device->info);
  if (!info) return -FI_ENOMEM;
  free(info->dest_addr);
  int status = -FI_ENOMEM;
  if ((info->dest_addr = malloc(ADDRESS_BYTES))) {
    memcpy(info->dest_addr, address, ADDRESS_BYTES);
    info->dest_addrlen = length;
    status = enable(endpoint, info, id, &endpoint->device->events->fid);
  }
  if (!status) status = fi_connect(endpoint->ep, info->dest_addr, ticket, TICKET_BYTES);
  fi_freeinfo(info);
  return status;
}

void slipstream_reject(struct device *device, struct fi_info *request) {
  fi_reject(device->listener, request->handle, NULL, 0);
  fi_freeinfo(request);
}

/* Uses up the request, also if it fails. */
int slipstream_accept(struct endpoint *endpoint, int id, struct fi_info *request) {
  int status = enable(endpoint, request, id, &endpoint->device->events->fid);
  if (!endpoint->ep) {
    slipstream_reject(endpoint->device, request);
    return status;
  }
  if (!status) status = fi_accept(endpoint->ep, NULL, 0);
  fi_freeinfo(request);
  return status;
}
