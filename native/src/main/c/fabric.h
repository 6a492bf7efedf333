/*
 * Flat calls over libfabric, nearly all of which is inline and so out of JNA's reach. Policy and all
 * locking are in Java (dev.slipstream.rdma.fabric), where FabricLibrary mirrors the signatures.
 * A call that can fail returns a negative error number of libfabric's.
 */
#ifndef SLIPSTREAM_FABRIC_H
#define SLIPSTREAM_FABRIC_H

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "queues.h"

/* Java passes every address in an array of this size, padded with zeros. */
enum { ADDRESS_BYTES = 128 };

struct device {
  struct fi_info *info;
  struct fid_fabric *fabric;
  struct fid_domain *domain;
  struct fid_eq *events;    /* for connected endpoints only, */
  struct fid_pep *listener; /* as is this */
};

/* A connected endpoint, or a datagram endpoint that many of Java's share. */
struct endpoint {
  struct device *device;
  struct fid_cq *cq;
  struct fid_av *peers;  /* for datagrams only, */
  struct fid_eq *faults; /* as is this */
  struct fid_ep *ep;     /* a connected one is made when its peer is known */
  int send_depth, receive_depth;
};

#define CLOSE(object) ((object) ? (void)fi_close(&(object)->fid) : (void)0)

#endif
