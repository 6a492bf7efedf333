/** Internal. The provider for InfiniBand and RoCE: reliable-connected queue pairs of rdma-core. */
package dev.slipstream.rdma.verbs;
