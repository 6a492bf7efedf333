/**
 * Internal. RDMA in terms that no provider owns: devices, registered regions and endpoints that
 * read. It knows nothing of Spark.
 */
package dev.slipstream.rdma;
