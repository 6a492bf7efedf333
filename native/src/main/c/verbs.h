/* What verbs.c shares with rdmacm.c, which is a library of its own as a host may lack librdmacm. */
#ifndef SLIPSTREAM_VERBS_H
#define SLIPSTREAM_VERBS_H

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>

enum {
  ACK_TIMEOUT = 16, /* 4.096 us * 2^16: about 270 ms for each of RETRY_COUNT tries */
  RETRY_COUNT = 7,
  /* A send that finds no receive is repeated after 0.64 ms. With rdma_cm's timer it is 655 ms. */
  RNR_TIMER = 12,
  RNR_RETRY_FOREVER = 7,
};

/* How a queue pair's packets are marked. */
struct path {
  int32_t traffic_class, service_level, partition_index;
  int32_t routes_choose_level; /* whether rdma_cm's service level for each peer is kept */
};

struct endpoint {
  struct ibv_cq *cq;
  struct ibv_qp *qp;
  unsigned rights; /* the peer's */
  struct path path;
};

static inline int last_error(void) { return errno ? -errno : -EIO; }

/* rdma-core's calls report an error as errno or as -1, depending on the call and the provider. */
static inline int status_of(int result) {
  return result > 0 ? -result : result < 0 ? last_error() : 0;
}

static inline int never_block(int descriptor) {
  int flags = fcntl(descriptor, F_GETFL);
  return flags < 0 || fcntl(descriptor, F_SETFL, flags | O_NONBLOCK) ? last_error() : 0;
}

#endif
