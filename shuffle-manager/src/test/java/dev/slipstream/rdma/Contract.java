package dev.slipstream.rdma;

/** A part of {@link ProviderContract}. */
interface Contract {
  DevicePair devices();
}
