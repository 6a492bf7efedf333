package dev.slipstream.rdma;

import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * Which port to open, and how. What is left empty is chosen.
 *
 * @param hostAddress this process's IP address; the port that has it is preferred
 * @param device the name of a verbs device or of a libfabric domain
 * @param port verbs only
 * @param gidIndex verbs only
 * @param path verbs only
 * @param fabricProvider libfabric only: {@code efa}, {@code verbs}, {@code tcp} and so on
 * @param allowSoftware whether Soft-RoCE and providers such as {@code tcp} may be chosen
 * @param allowRemoteWrites without it, no endpoint or region of the device lets a peer write
 * @param authKey a secret that all peers share, for providers that can demand one
 */
public record DeviceOptions(
    Optional<InetAddress> hostAddress,
    Optional<String> device,
    OptionalInt port,
    OptionalInt gidIndex,
    PathOptions path,
    Optional<String> fabricProvider,
    Optional<ConnectionMode> connection,
    boolean allowSoftware,
    boolean allowRemoteWrites,
    Optional<ByteBuffer> authKey) {

  /** Starts from the best hardware port, read-only for peers. */
  public static Builder builder() {
    return new Builder();
  }

  /** Each method sets the component of its name. */
  public static final class Builder {
    private Optional<InetAddress> hostAddress = Optional.empty();
    private Optional<String> device = Optional.empty();
    private OptionalInt port = OptionalInt.empty();
    private OptionalInt gidIndex = OptionalInt.empty();
    private PathOptions path = PathOptions.HOST_DEFAULTS;
    private Optional<String> fabricProvider = Optional.empty();
    private Optional<ConnectionMode> connection = Optional.empty();
    private boolean allowSoftware;
    private boolean allowRemoteWrites;
    private Optional<ByteBuffer> authKey = Optional.empty();

    private Builder() {}

    public Builder hostAddress(InetAddress value) {
      hostAddress = Optional.of(value);
      return this;
    }

    public Builder device(String value) {
      device = Optional.of(value.strip());
      return this;
    }

    public Builder port(int value) {
      port = OptionalInt.of(value);
      return this;
    }

    public Builder gidIndex(int value) {
      gidIndex = OptionalInt.of(value);
      return this;
    }

    public Builder path(PathOptions value) {
      path = value;
      return this;
    }

    public Builder fabricProvider(String value) {
      fabricProvider = Optional.of(value.strip().toLowerCase(Locale.ROOT));
      return this;
    }

    public Builder connection(ConnectionMode value) {
      connection = Optional.of(value);
      return this;
    }

    public Builder allowSoftware(boolean value) {
      allowSoftware = value;
      return this;
    }

    public Builder allowRemoteWrites(boolean value) {
      allowRemoteWrites = value;
      return this;
    }

    public Builder authKey(byte[] value) {
      authKey = Optional.of(ByteBuffer.wrap(value.clone()).asReadOnlyBuffer());
      return this;
    }

    public DeviceOptions build() {
      return new DeviceOptions(
          hostAddress,
          device,
          port,
          gidIndex,
          path,
          fabricProvider,
          connection,
          allowSoftware,
          allowRemoteWrites,
          authKey);
    }
  }
}
