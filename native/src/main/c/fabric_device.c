/* libfabric's providers, domains and regions. */
#include <netinet/in.h>

#include "fabric.h"

enum { NAME_BYTES = 64 };

enum {
  HAS_IP = 1,
  HAS_VIRTUAL_ADDRESSES = 2,
  HAS_PROVIDER_KEYS = 4,
  HAS_AUTH_KEY = 8,
  HAS_ATOMICS = 16,
  HAS_IMMEDIATE = 32,
};

/* FabricPort reads this layout. */
struct port {
  char provider[NAME_BYTES], domain[NAME_BYTES];
  uint8_t ip[16];
  int32_t features, key_bytes, max_pieces, max_inline, max_message, max_receives;
};
_Static_assert(sizeof(struct port) == 168, "FabricPort.BYTES");

const char *slipstream_describe_error(int error) { return fi_strerror(error); }

void slipstream_free_ports(struct fi_info *ports) { fi_freeinfo(ports); }

/*
 * Writes a list of ports, which may be empty. No mode that is not named here is asked of us, which
 * leaves out the providers that demand FI_CONTEXT, FI_MR_ENDPOINT or FI_MR_RAW.
 */
int slipstream_find_ports(const char *provider, int datagram, int writes, int atomics,
                          struct fi_info **out) {
  struct fi_info *hints = fi_allocinfo();
  if (!hints) return -FI_ENOMEM;
  hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;
  hints->ep_attr->type = datagram ? FI_EP_RDM : FI_EP_MSG;
  hints->caps = (datagram ? FI_TAGGED : FI_MSG) | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_WRITE |
                FI_REMOTE_READ | (writes ? FI_REMOTE_WRITE : 0) | (atomics ? FI_ATOMIC : 0);
  hints->mode = datagram ? 0 : FI_RX_CQ_DATA;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  hints->domain_attr->threading = FI_THREAD_SAFE;
  /* Some that claim automatic progress have none, and others would start a thread for it. */
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  /* From 1.18, EFA's card does the reads if it can. An older library refuses a newer version. */
  uint32_t version = fi_version() < FI_VERSION(1, 18) ? FI_VERSION(1, 11) : FI_VERSION(1, 18);
  int status = fi_getinfo(version, NULL, NULL, 0, hints, out);
  fi_freeinfo(hints);
  if (status) *out = NULL;
  return status == -FI_ENODATA ? 0 : status;
}

static int read_ip(const struct fi_info *info, uint8_t ip[16]) {
  const struct sockaddr *address = info->src_addr;
  uint32_t format = info->addr_format;
  if (!address || (format != FI_SOCKADDR && format != FI_SOCKADDR_IN && format != FI_SOCKADDR_IN6)) {
    return 0;
  }
  if (address->sa_family == AF_INET) {
    ip[10] = ip[11] = 0xff;
    memcpy(ip + 12, &((const struct sockaddr_in *)info->src_addr)->sin_addr, 4);
  } else if (address->sa_family == AF_INET6) {
    memcpy(ip, &((const struct sockaddr_in6 *)info->src_addr)->sin6_addr, 16);
  } else {
    return 0;
  }
  return HAS_IP;
}

static int32_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Returns the next port of the list. */
struct fi_info *slipstream_describe_port(const struct fi_info *info, struct port *out) {
  const struct fi_domain_attr *domain = info->domain_attr;
  int takes_loose_operands = !(domain->mr_mode & FI_MR_LOCAL) || info->ep_attr->protocol == FI_PROTO_RXM;
  *out = (struct port){
      .features = (domain->mr_mode & FI_MR_VIRT_ADDR ? HAS_VIRTUAL_ADDRESSES : 0) |
                  (domain->mr_mode & FI_MR_PROV_KEY ? HAS_PROVIDER_KEYS : 0) |
                  (domain->auth_key_size ? HAS_AUTH_KEY : 0) |
                  (info->caps & FI_ATOMIC && takes_loose_operands ? HAS_ATOMICS : 0) |
                  (domain->cq_data_size >= sizeof(uint32_t) ? HAS_IMMEDIATE : 0),
      .key_bytes = least(domain->mr_key_size, sizeof(uint64_t)),
      .max_pieces = least(info->tx_attr->iov_limit, info->rx_attr->iov_limit),
      .max_inline = least(info->tx_attr->inject_size, INT32_MAX),
      .max_message = least(info->ep_attr->max_msg_size, INT32_MAX),
      .max_receives = least(info->rx_attr->size, INT32_MAX),
  };
  out->features |= read_ip(info, out->ip);
  snprintf(out->provider, NAME_BYTES, "%s", info->fabric_attr->prov_name);
  snprintf(out->domain, NAME_BYTES, "%s", domain->name ? domain->name : "");
  return info->next;
}

void slipstream_close_device(struct device *device) {
  CLOSE(device->listener);
  CLOSE(device->domain);
  CLOSE(device->events);
  CLOSE(device->fabric);
  fi_freeinfo(device->info);
  free(device);
}

/* The provider says how long its key is. Endpoints and regions inherit the domain's. */
static int set_auth_key(struct fi_domain_attr *domain, const uint8_t *key, int length) {
  if (!length) return 0;
  free(domain->auth_key);
  if (!(domain->auth_key = calloc(1, domain->auth_key_size))) return -FI_ENOMEM;
  memcpy(domain->auth_key, key, least(length, domain->auth_key_size));
  return 0;
}

int slipstream_open_device(const struct fi_info *port, const uint8_t *auth_key, int auth_key_bytes,
                           struct device **out) {
  struct device *device = calloc(1, sizeof *device);
  if (!device) return -FI_ENOMEM;
  device->info = fi_dupinfo(port);
  int status = device->info ? 0 : -FI_ENOMEM;
  if (!status) status = set_auth_key(device->info->domain_attr, auth_key, auth_key_bytes);
  if (!status) status = fi_fabric(device->info->fabric_attr, &device->fabric, NULL);
  if (!status) status = fi_domain(device->fabric, device->info, &device->domain, NULL);
  if (status) slipstream_close_device(device);
  *out = status ? NULL : device;
  return status;
}

/* Writes the handle, the local key and the remote key, or nothing where there is no need for them. */
int slipstream_register(struct device *device, void *address, uint64_t length, int access,
                        uint64_t key, uint64_t out[3]) {
  int local = device->info->domain_attr->mr_mode & FI_MR_LOCAL;
  if (access == ACCESS_LOCAL_WRITE && !local) return 0;
  /* RxM lets peers read whatever has FI_SEND. It needs that only for messages longer than ours. */
  uint64_t rights = FI_WRITE | (device->info->ep_attr->protocol == FI_PROTO_RXM ? 0 : FI_SEND);
  if (access != ACCESS_REMOTE_READ) rights |= FI_READ | FI_RECV;
  if (access != ACCESS_LOCAL_WRITE) rights |= FI_REMOTE_READ;
  if (access == ACCESS_REMOTE_WRITE) rights |= FI_REMOTE_WRITE;
  struct fid_mr *region;
  int status = fi_mr_reg(device->domain, address, length, rights, 0, key, 0, &region, NULL);
  if (status) return status;
  out[0] = (uintptr_t)region;
  out[1] = local ? (uintptr_t)fi_mr_desc(region) : 0;
  out[2] = fi_mr_key(region);
  return 0;
}

void slipstream_deregister(struct fid_mr *region) { CLOSE(region); }
